//! Frames between ranks: one cache line each, with or without a fragment of data.

mod burst;
mod cancel;
mod endpoint;
mod fragments;
mod frame;
mod link;
mod prefetch;
mod reader;
mod ring;
#[cfg_attr(target_os = "none", path = "route/absent.rs")]
#[allow(unsafe_code)]
mod route;
mod tables;

use core::time::Duration;

pub use endpoint::Endpoint;
pub use fragments::Fragment;
pub(crate) use frame::Stamp;
pub use frame::{Frame, Head};
pub use reader::{InPlaceFrame, RingReader};
pub use ring::Receipt;
pub(crate) use ring::{Polled, Room};
pub(crate) use route::Area;
#[cfg(not(target_os = "none"))]
pub use route::Pairing;
pub use tables::{Fixed, Stored, Tables};
#[cfg(not(target_os = "none"))]
pub(crate) use {
    frame::{HAS_FRAGMENT, is_stamp_of, length_of},
    link::set_announcement,
};

use crate::cooperative::{ClaimsWord, Role};
use crate::fabric::full_fence;
use crate::format::presence::{self, ASLEEP, WANTS_CREDIT};
use crate::{Capacity, Error, Fabric, Features, Pause, Platform, Result, Settings};
use endpoint::Link;
use fragments::{FragmentRecord, FreeList};

/// One rank's end of the rings to all its peers. Frames to one peer arrive in order.
///
/// Only [`connect`](Self::connect) and [`wait`](Self::wait) block. Anything else that cannot go
/// on fails with [`Error::Busy`].
// Small cores reach the first fields with shorter code.
#[repr(C)]
pub struct Transport<P, T = Stored> {
    fabric: Fabric<P>,
    eager_budget: u32,
    on_error: Option<OnError<Self>>,
    free_list: FreeList,
    /// How many peers have announced themselves; see [`source`](Self::source).
    sources: usize,
    /// The source that [`receive`](Self::receive) looked at last.
    turn: usize,
    sleepers: u32,
    tables: T,
    announcements_seen: u32,
}

/// The program's callback, and what makes its error, which is then linked only for this.
type OnError<T> = (fn(Error), fn(&T, usize) -> Error);

/// The state of a [`Transport::wait`] between its attempts.
#[derive(Default)]
struct Idle {
    polls: u32,
    /// Set for the last attempt before a sleep.
    ticket: Option<u32>,
}

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Starts a rank, with no peers yet. The sizes that shape the region are taken from the
    /// platform's layout, and the rest from `settings`.
    #[inline]
    pub fn new(platform: P, settings: &Settings, tables: T) -> Result<Self> {
        let fabric = Fabric::new(platform);
        Self::check(&fabric, settings)?;
        let (layout, (endpoints, fragments)) = (fabric.layout(), tables.columns());
        if endpoints.len() < layout.ranks() {
            return Err(Error::Full(Capacity::Endpoints));
        }
        if fragments.len() < layout.fragment_count {
            return Err(Error::Full(Capacity::Fragments));
        }
        link::write_hellos(&fabric, settings.eager_budget);
        let mut transport = Self::unstarted(fabric, settings, tables);
        transport.find_routes();
        Ok(transport)
    }

    /// The part of [`new`](Self::new) that cannot fail, so that it can be built in its place.
    #[inline(always)]
    pub(crate) fn unstarted(fabric: Fabric<P>, settings: &Settings, tables: T) -> Self {
        Self {
            free_list: FreeList::new(settings, fabric.layout()),
            fabric,
            tables,
            sources: 0,
            turn: 0,
            sleepers: 0,
            announcements_seen: 0,
            eager_budget: settings.eager_budget,
            on_error: None,
        }
    }

    #[inline(always)]
    fn check(fabric: &Fabric<P>, settings: &Settings) -> Result<()> {
        settings.check()?;
        let (layout, peer) = (fabric.layout(), fabric.rank());
        layout.check_fits(fabric.region(), fabric.pager().is_some())?;
        match peer < layout.ranks() {
            true => Ok(()),
            false => Err(Error::NoSuchPeer { peer }),
        }
    }

    /// The region and the platform.
    #[inline]
    pub fn fabric(&self) -> &Fabric<P> {
        &self.fabric
    }

    /// Sets a function to call when a link fails. The call that notices it still gets the error.
    pub fn on_error(&mut self, callback: fn(Error)) {
        self.on_error = Some((callback, Self::why_broken));
    }

    /// The state of the link to `peer`; print it for a dump.
    pub fn endpoint(&self, peer: usize) -> Option<&Endpoint> {
        self.tables.columns().0[..self.fabric.layout().ranks()].get(peer)
    }

    /// What `peer` said of its hardware when the link came up.
    #[doc(hidden)]
    #[inline]
    pub fn features_of(&self, peer: usize) -> Features {
        self.at(peer).features
    }

    /// Adds every rank, and waits until all the links are up.
    pub fn connect(&mut self, timeout: Duration) -> Result<()> {
        let deadline = self.fabric.deadline(timeout);
        let mut missing = 0;
        let connected = self.wait(Some(deadline), |transport| {
            let Some(peer) = transport.first_link_down() else {
                return Ok(());
            };
            missing = peer;
            Err(transport.why_down(peer))
        });
        match connected {
            Err(Error::TimedOut) => Err(Error::Absent { peer: missing }),
            other => other,
        }
    }

    /// Adds every rank, and advances the handshakes. Gives a peer whose link has failed, or else the
    /// first whose link is not up yet.
    #[inline(always)]
    pub(crate) fn first_link_down(&mut self) -> Option<usize> {
        let mut missing = None;
        for peer in (0..self.fabric.layout().ranks()).rev() {
            self.add_rank(peer);
            // A reset while the others are still booting loses nothing.
            self.check_link(peer);
            match self.at(peer).link {
                Link::Up => {}
                Link::Connecting => missing = Some(peer),
                _ => return Some(peer),
            }
        }
        missing
    }

    /// Tells the peers that this rank has left, and removes them. What it sent stays readable.
    pub fn finalize(&mut self) {
        self.store_presence(presence::FINALIZED, 1);
        for peer in 0..self.fabric.layout().ranks() {
            self.at_mut(peer).close(Link::NotAdded);
        }
        self.fabric.platform().finalized();
    }

    /// Repeats `attempt` while it is [`Error::Busy`]: spinning at first, then asleep until a
    /// peer sends or reads something. Gives up when [`Platform::now`] passes `deadline`.
    pub fn wait<R>(
        &mut self,
        deadline: Option<Duration>,
        mut attempt: impl FnMut(&mut Self) -> Result<R>,
    ) -> Result<R> {
        let mut idle = Idle::default();
        loop {
            let outcome = attempt(self);
            let busy = matches!(outcome, Err(Error::Busy));
            let again = busy && deadline.is_none_or(|deadline| !self.fabric.is_past(deadline));
            self.between_attempts(&mut idle, again, deadline);
            if !again {
                return if busy { Err(Error::TimedOut) } else { outcome };
            }
        }
    }

    /// The part of [`wait`](Self::wait) that is linked once, however many callers it has.
    fn between_attempts(&mut self, idle: &mut Idle, again: bool, deadline: Option<Duration>) {
        let platform = self.fabric.platform();
        let polls = idle.polls;
        idle.polls = polls.wrapping_add(1);
        if let Some(ticket) = idle.ticket.take() {
            if again {
                platform.sleep(ticket, deadline);
            }
            self.end_sleep();
        } else if again && platform.pause(polls) == Pause::Sleep {
            idle.ticket = Some(self.begin_sleep(true));
        }
    }

    /// Asks peers to ring for new frames and, if `for_credit`, for room to send. Poll once more,
    /// give the ticket to [`Platform::sleep`], and then call [`end_sleep`](Self::end_sleep).
    pub fn begin_sleep(&mut self, for_credit: bool) -> u32 {
        let ticket = self.fabric.platform().arm();
        let for_credit = for_credit || self.sleepers > 0;
        self.sleepers = self.sleepers.wrapping_add(1);
        let credit = if for_credit { WANTS_CREDIT } else { 0 };
        self.store_presence(presence::SLEEP, ASLEEP | credit);
        // Pairs with the fence in `notify_if`.
        full_fence();
        // From the second sleeper on the word stays as it is, and the peers have been made to see it.
        if !P::has_capabilities() || self.sleepers <= 2 {
            self.fabric.platform().fence_all_ranks();
        }
        ticket
    }

    /// Ends one [`begin_sleep`](Self::begin_sleep).
    pub fn end_sleep(&mut self) {
        if self.sleepers > 1 {
            self.sleepers -= 1;
        } else {
            self.sleepers = 0;
            self.store_presence(presence::SLEEP, 0);
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn at(&self, peer: usize) -> &Endpoint {
        crate::present(crate::unsplit(self).tables.columns().0.get(peer))
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn at_mut(&mut self, peer: usize) -> &mut Endpoint {
        crate::present(crate::unsplit(self).tables.columns_mut().0.get_mut(peer))
    }

    #[inline(always)]
    pub(crate) fn store_presence(&self, word: usize, value: u32) {
        let line = self.fabric.layout().presence(self.fabric.rank());
        self.fabric.store(line + word, value);
    }

    /// A word of the presence line of `peer`.
    #[inline(always)]
    pub(crate) fn load_presence(&self, peer: usize, word: usize) -> u32 {
        if let Some(word) = self.remote_presence(peer, word) {
            return word;
        }
        let (area, line) = self.control_block(peer);
        area.load(line + word)
    }

    /// Where this rank and `peer` claim the chunks of a copy.
    pub(crate) fn claims_word(&self, role: Role, peer: usize) -> ClaimsWord<'_> {
        let (region, mailbox) = match role {
            Role::Leader => self.lasting_inbox(self.fabric.region(), peer),
            Role::Helper => self.lasting_outbox(self.fabric.region(), peer),
        };
        let is_self = peer == self.fabric.rank();
        ClaimsWord {
            region,
            offset: mailbox.chunk_claims(),
            from_front: self.is_lower_than(peer) || is_self && role == Role::Leader,
        }
    }

    #[inline]
    pub(crate) fn check_peer(&self, peer: usize) -> Result<()> {
        if peer < self.fabric.layout().ranks() {
            Ok(())
        } else {
            Err(Error::NoSuchPeer { peer })
        }
    }
}

impl<P: Platform> Transport<P> {
    /// The rest of [`new`](Self::new), for one that is [unstarted](Self::unstarted) and has no tables yet.
    #[inline(always)]
    pub(crate) fn fill_and_start(&mut self, settings: &Settings) -> Result<()> {
        Self::check(&self.fabric, settings)?;
        self.tables.fill(self.fabric.layout())?;
        self.find_routes();
        link::write_hellos(&self.fabric, settings.eager_budget);
        Ok(())
    }
}
