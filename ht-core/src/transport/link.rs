//! How a link comes up, and how a reset is noticed.
//!
//! In a zeroed region links are up from the start, and a sender announces itself before its
//! first frame. Otherwise each side writes a token that differs from what it finds, and clears
//! its ring before it echoes the other's. The link is up once a side sees its own token echoed,
//! and a new token means a reset.

use super::{Link, Tables, Transport};
use crate::error::Failure;
use crate::fabric::Capability::{Announcements, PermanentLinks};
use crate::fabric::full_fence;
use crate::{Error, FORMAT_VERSION, Fabric, Features, LINE, Layout, Platform, Region, Result};

// The words of a hello line.
const TOKEN: usize = 0;
const ECHO: usize = 4;
/// The oldest version that the writer speaks, and above it the newest.
const VERSIONS: usize = 8;
/// The writer's [`Features`]. Bits that a reader does not know are capabilities that it lacks.
const FEATURES: usize = 12;
const EAGER_BUDGET: usize = 16;
const SHAPE: usize = 32;

/// Writes a hello line with a new token for each peer. This comes before any other write, so that
/// no peer still trusts a fragment from before this rank was reset.
pub(super) fn write_hellos(fabric: &Fabric<impl Platform>, eager_budget: u32) {
    if fabric.allows(PermanentLinks) {
        return;
    }
    let (rank, layout) = (fabric.rank(), fabric.layout());
    for peer in 0..layout.ranks() {
        if peer == rank {
            clear_mailbox(fabric, peer);
            continue;
        }
        let line = Layout::hello(rank, peer);
        let echoed = fabric.load(Layout::hello(peer, rank) + ECHO);
        let mut token = fabric.load(line + TOKEN).wrapping_add(1);
        while token == 0 || token == echoed {
            token = token.wrapping_add(1);
        }
        let versions = u32::from(FORMAT_VERSION) | u32::from(FORMAT_VERSION) << 16;
        let terms = [0, versions, fabric.features().0, eager_budget, 0, 0, 0];
        fabric.region().store_words(line + ECHO, &terms);
        fabric.region().store_words(line + SHAPE, &layout.shape());
        fabric.publish(line, LINE);
        fabric.store(line + TOKEN, token);
        fabric.notify(peer);
    }
    fabric.clear(layout.presence(rank), LINE);
}

/// Sets a sender's bit in a word, and then adds one to the receiver's count.
#[inline]
pub(crate) fn set_announcement(
    (region, word, bit): (Region<'_>, usize, u32),
    count: (Region<'_>, usize),
) {
    let update = |(region, offset): (Region<'_>, usize), change: &dyn Fn(u32) -> u32| {
        let mut old = 0;
        while let Err(found) = region.compare_and_swap(offset, old, change(old)) {
            old = found;
        }
    };
    update((region, word), &|bits| bits | bit);
    update(count, &|count| count.wrapping_add(1));
}

fn clear_mailbox(fabric: &Fabric<impl Platform>, peer: usize) {
    let layout = fabric.layout();
    let length = (layout.ring_slots as usize + 1) * LINE;
    fabric.clear(layout.mailbox(fabric.rank(), peer).start, length);
}

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Starts to talk to `peer`. Where there is a handshake, polling advances it.
    pub fn add(&mut self, peer: usize) -> Result<()> {
        self.check_peer(peer)?;
        self.add_rank(peer);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn add_rank(&mut self, peer: usize) {
        let (features, eager_budget) = (self.fabric.features(), self.eager_budget);
        let shakes = self.shakes_hands_with(peer);
        let link = if shakes { Link::Connecting } else { Link::Up };
        let endpoint = self.at_mut(peer);
        if endpoint.link == Link::NotAdded {
            (endpoint.link, endpoint.features, endpoint.eager_budget) =
                (link, features, eager_budget);
        }
    }

    /// Advances the handshake with `peer`, and looks for a reset. It is [`Error::Busy`] until the
    /// link is up.
    #[doc(hidden)]
    #[inline]
    pub fn poll_link(&mut self, peer: usize) -> Result<()> {
        self.check_peer(peer)?;
        let is_intact = self.check_link(peer);
        match self.at(peer).link {
            Link::Up => Ok(()),
            Link::Connecting if is_intact => Err(Error::Busy),
            _ => Err(self.why_broken(peer)),
        }
    }

    /// Stops talking to `peer`. Frames on their way wait until it is added again.
    pub fn remove(&mut self, peer: usize) -> Result<()> {
        self.check_peer(peer)?;
        self.at_mut(peer).close(Link::NotAdded);
        Ok(())
    }

    /// How many peers may have sent something. With announcements only their rings are polled,
    /// because reading a ring makes the kernel allocate its page.
    #[doc(hidden)]
    #[inline]
    pub fn sources(&mut self) -> usize {
        let layout = self.fabric.layout();
        if !self.fabric.allows(Announcements) {
            return layout.ranks();
        }
        let announcements = (self.fabric.region())
            .load(layout.presence(self.fabric.rank()) + Layout::ANNOUNCEMENTS);
        if announcements != self.announcements_seen {
            self.announcements_seen = announcements;
            self.list_announced();
        }
        self.sources
    }

    /// The rank of source number `index`, which is below [`sources`](Self::sources).
    #[doc(hidden)]
    #[inline]
    pub fn source(&self, index: usize) -> usize {
        if self.fabric.allows(Announcements) {
            self.at(index).source.into()
        } else {
            index
        }
    }

    #[cold]
    fn list_announced(&mut self) {
        (0..self.places()).for_each(|peer| self.note_if_announced(peer));
    }

    pub(super) fn note_if_announced(&mut self, peer: usize) {
        let (region, word, bit) = self.announcement_by(peer);
        let is_set = bit != 0 && region.load(word) & bit != 0;
        if is_set && !core::mem::replace(&mut self.at_mut(peer).is_source, true) {
            self.at_mut(self.sources).source = peer as u16;
            self.sources += 1;
        }
    }

    pub(super) fn announce_to(&mut self, peer: usize) {
        if !self.fabric.allows(Announcements)
            || core::mem::replace(&mut self.at_mut(peer).announced, true)
        {
            return;
        }
        let (area, block) = self.control_block(peer);
        let count = (area.region(), block + Layout::ANNOUNCEMENTS);
        set_announcement(self.announcement_to(peer), count);
    }

    #[inline]
    fn shakes_hands_with(&self, peer: usize) -> bool {
        !self.fabric.allows(PermanentLinks) && peer != self.fabric.rank()
    }

    #[inline]
    pub(crate) fn was_reset(&self, peer: usize) -> bool {
        let token = Layout::hello(peer, self.fabric.rank()) + TOKEN;
        self.shakes_hands_with(peer) && self.fabric.load(token) != self.at(peer).peer_token
    }

    /// Advances the handshake, and looks for a reset. False if the link has just
    /// [broken](Self::why_broken).
    #[inline]
    pub(super) fn check_link(&mut self, peer: usize) -> bool {
        self.fabric.allows(PermanentLinks) || self.shake_hands(peer)
    }

    /// False if what was just read from `peer` may have been overwritten after a reset.
    #[inline]
    pub(super) fn recheck_link(&mut self, peer: usize) -> bool {
        if !self.fabric.allows(PermanentLinks) {
            full_fence();
        }
        self.check_link(peer)
    }

    #[inline(never)]
    fn shake_hands(&mut self, peer: usize) -> bool {
        let endpoint = self.at(peer);
        let (link, peer_token) = (endpoint.link, endpoint.peer_token);
        let rank = self.fabric.rank();
        if link == Link::NotAdded || peer == rank {
            return true;
        }
        let theirs = Layout::hello(peer, rank);
        let found = self.fabric.load(theirs + TOKEN);
        if found != peer_token {
            self.restart(peer, found);
            if link == Link::Up {
                self.report(peer);
                return false;
            }
        } else if link != Link::Connecting {
            return true;
        }
        let token = self.fabric.load(Layout::hello(rank, peer) + TOKEN);
        if found == 0 || self.fabric.load(theirs + ECHO) != token {
            return true;
        }
        let word = |offset| self.fabric.load(theirs + offset);
        let (versions, shape) = (word(VERSIONS), self.fabric.layout().shape());
        let link = if versions as u16 > FORMAT_VERSION || versions >> 16 < FORMAT_VERSION.into() {
            Link::NoCommonVersion
        } else if (0..shape.len()).any(|index| word(SHAPE + 4 * index) != shape[index]) {
            Link::LayoutMismatch
        } else {
            Link::Up
        };
        let terms = (Features(word(FEATURES)), word(EAGER_BUDGET));
        full_fence();
        if word(TOKEN) != found {
            return true;
        }
        let endpoint = self.at_mut(peer);
        (endpoint.features, endpoint.eager_budget) = terms;
        endpoint.link = link;
        if link != Link::Up {
            self.report(peer);
        }
        link == Link::Up
    }

    /// Forgets all traffic with `peer`, and echoes its new token.
    fn restart(&mut self, peer: usize, peer_token: u32) {
        let endpoint = self.at_mut(peer);
        endpoint.acknowledged = endpoint.sent;
        self.reclaim();
        let endpoint = self.at_mut(peer);
        (endpoint.sent, endpoint.acknowledged, endpoint.received) = (0, 0, 0);
        endpoint.peer_token = peer_token;
        endpoint.close(Link::Connecting);
        clear_mailbox(&self.fabric, peer);
        self.fabric
            .store(Layout::hello(self.fabric.rank(), peer) + ECHO, peer_token);
        // The peer may lay the region out differently, so its presence line proves nothing.
        self.fabric.platform().ring(peer);
    }

    /// Whether the link is up, or may come up again by itself.
    #[inline]
    pub(crate) fn is_open(&self, peer: usize) -> bool {
        matches!(self.at(peer).link, Link::Up | Link::Connecting)
    }

    /// Why a frame cannot be sent to `peer`: [`Error::Busy`], unless the link has failed.
    #[inline]
    pub(crate) fn why_down(&self, peer: usize) -> Error {
        match self.is_open(peer) {
            true => Error::Busy,
            false => self.why_broken(peer),
        }
    }

    /// [`why_broken`](Self::why_broken), without its details.
    #[inline]
    pub(crate) fn failure(&self, peer: usize) -> Failure {
        match self.at(peer).link {
            Link::Up | Link::Connecting => Failure::PeerReset,
            Link::NotAdded => Failure::NotConnected,
            Link::LayoutMismatch => Failure::LayoutMismatch,
            Link::Corrupt => Failure::Corrupt,
            Link::NoCommonVersion => Failure::NoCommonVersion,
        }
    }

    /// The error of a link that has failed. One that is connecting again was reset.
    #[cold]
    pub(crate) fn why_broken(&self, peer: usize) -> Error {
        match self.at(peer).link {
            Link::Up | Link::Connecting => Error::PeerReset { peer },
            Link::NotAdded => Error::NotConnected { peer },
            Link::LayoutMismatch => Error::LayoutMismatch { peer },
            Link::Corrupt => Error::Corrupt { peer },
            Link::NoCommonVersion => {
                let line = Layout::hello(peer, self.fabric.rank());
                let versions = self.fabric.load(line + VERSIONS);
                Error::NoCommonVersion {
                    peer,
                    oldest: versions as u16,
                    newest: (versions >> 16) as u16,
                }
            }
        }
    }

    pub(super) fn report(&self, peer: usize) {
        if let Some((callback, why_broken)) = self.on_error {
            callback(why_broken(self, peer));
        }
    }
}
