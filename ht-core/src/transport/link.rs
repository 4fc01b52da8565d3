//! How a link comes up, and how a reset is noticed.
//!
//! In a zeroed region links are up from the start, and a sender announces itself before its
//! first frame. Otherwise each side writes a token that differs from what it finds, and clears
//! its ring before it echoes the other's. The link is up once a side sees its own token echoed,
//! and a new token means a reset.

use super::{Endpoint, Link, Tables, Transport};
use crate::fabric::full_fence;
use crate::{Error, FORMAT_VERSION, Features, LINE, Platform, Result};

// The words of a hello line.
const TOKEN: usize = 0;
const ECHO: usize = 4;
/// The oldest version that the writer speaks, and above it the newest.
const VERSIONS: usize = 8;
/// The writer's [`Features`]. Bits that a reader does not know are capabilities that it lacks.
const FEATURES: usize = 12;
const EAGER_BUDGET: usize = 16;
const SHAPE: usize = 32;

const OLDEST_VERSION: u16 = 1;

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Starts to talk to `peer`. Where there is a handshake, polling carries it on.
    pub fn add(&mut self, peer: usize) -> Result<()> {
        self.check_peer(peer)?;
        if !matches!(self.at(peer).link, Link::NotAdded | Link::Removed) {
            return Ok(());
        }
        let (features, eager_budget) = (self.fabric.features(), self.eager_budget);
        let (zeroed, shakes_hands) = (
            self.fabric.layout().is_zeroed(),
            self.shakes_hands_with(peer),
        );
        if !zeroed {
            self.list_source(peer);
            if !shakes_hands && self.at(peer).link == Link::NotAdded {
                self.clear_mailbox(peer);
            }
        }
        let endpoint = self.at_mut(peer);
        (endpoint.features, endpoint.eager_budget) = (features, eager_budget);
        endpoint.link = if shakes_hands {
            Link::Connecting
        } else {
            Link::Up
        };
        Ok(())
    }

    /// Stops talking to `peer`. Frames on their way wait until it is added again.
    pub fn remove(&mut self, peer: usize) -> Result<()> {
        self.check_peer(peer)?;
        if self.at(peer).link != Link::NotAdded {
            self.at_mut(peer).close(Link::Removed);
        }
        Ok(())
    }

    /// How many peers may have sent something. Only their rings are polled, because reading a
    /// ring makes the kernel allocate its page.
    #[doc(hidden)]
    #[inline]
    pub fn sources(&mut self) -> usize {
        let layout = self.fabric.layout();
        if layout.is_zeroed() {
            let announcements = self
                .fabric
                .region()
                .load(layout.announcements(self.fabric.rank()));
            if announcements != self.announcements_seen {
                self.announcements_seen = announcements;
                self.list_announced();
            }
        }
        self.sources.into()
    }

    /// The rank of source number `index`, which is below [`sources`](Self::sources).
    #[doc(hidden)]
    #[inline]
    pub fn source(&self, index: usize) -> usize {
        self.at(index).source.into()
    }

    #[cold]
    fn list_announced(&mut self) {
        let bitmap = self.fabric.layout().announcements(self.fabric.rank()) + LINE;
        for peer in 0..self.fabric.layout().ranks() {
            if self.fabric.region().load(bitmap + peer / 32 * 4) >> (peer % 32) & 1 == 1 {
                self.list_source(peer);
            }
        }
    }

    fn list_source(&mut self, peer: usize) {
        if !core::mem::replace(&mut self.at_mut(peer).is_source, true) {
            self.at_mut(self.sources.into()).source = peer as u16;
            self.sources += 1;
        }
    }

    /// Moves source number `index` behind the others.
    pub(super) fn poll_last(&mut self, index: usize) {
        let served = self.at(index).source;
        for next in index + 1..self.sources.into() {
            self.at_mut(next - 1).source = self.at(next).source;
        }
        self.at_mut(usize::from(self.sources) - 1).source = served;
    }

    pub(super) fn announce_to(&mut self, peer: usize) {
        if !self.fabric.layout().is_zeroed()
            || core::mem::replace(&mut self.at_mut(peer).announced, true)
        {
            return;
        }
        let (region, rank) = (self.fabric.region(), self.fabric.rank());
        let count = self.fabric.layout().announcements(peer);
        let update = |offset: usize, change: &dyn Fn(u32) -> u32| {
            let mut old = 0;
            while let Err(found) = region.compare_and_swap(offset, old, change(old)) {
                old = found;
            }
        };
        update(count + LINE + rank / 32 * 4, &|bits| {
            bits | 1 << (rank % 32)
        });
        update(count, &|count| count.wrapping_add(1));
    }

    #[inline]
    fn shakes_hands_with(&self, peer: usize) -> bool {
        !self.fabric.layout().is_zeroed() && peer != self.fabric.rank()
    }

    /// Gives every peer a new token before anything else is written, so that none trusts a
    /// fragment that this rank has begun to use again.
    pub(super) fn outdate_earlier_run(&mut self) {
        let rank = self.fabric.rank();
        for peer in 0..self.fabric.layout().ranks() {
            if !self.shakes_hands_with(peer) {
                continue;
            }
            let (fabric, line) = (&self.fabric, crate::Layout::hello(rank, peer));
            let echoed = fabric.load(crate::Layout::hello(peer, rank) + ECHO);
            let mut token = fabric.load(line + TOKEN).wrapping_add(1);
            while token == 0 || token == echoed {
                token = token.wrapping_add(1);
            }
            fabric.store(line + ECHO, 0);
            let versions = u32::from(OLDEST_VERSION) | u32::from(FORMAT_VERSION) << 16;
            fabric.region().store_words(
                line + VERSIONS,
                &[versions, fabric.features().0, self.eager_budget, 0, 0, 0],
            );
            fabric
                .region()
                .store_words(line + SHAPE, &fabric.layout().shape());
            fabric.publish(line, LINE);
            fabric.store(line + TOKEN, token);
            fabric.notify(peer);
            self.at_mut(peer).token = token;
        }
        if !self.fabric.layout().is_zeroed() {
            let presence = self.fabric.layout().presence(rank);
            self.fabric.refresh(presence, LINE);
            self.fabric.region().store_words(presence, &[0; 3]);
            self.fabric.publish(presence, LINE);
        }
    }

    #[inline]
    pub(super) fn was_reset(&self, peer: usize) -> bool {
        self.shakes_hands_with(peer)
            && self
                .fabric
                .load(crate::Layout::hello(peer, self.fabric.rank()) + TOKEN)
                != self.at(peer).peer_token
    }

    /// Carries a handshake on, and fails once when a link breaks.
    #[inline]
    pub(super) fn check_link(&mut self, peer: usize) -> Result<()> {
        if self.shakes_hands_with(peer) {
            self.shake_hands(peer)
        } else {
            Ok(())
        }
    }

    /// Fails if what was just read from `peer` may have been overwritten after a reset.
    #[inline]
    pub(super) fn check_link_after_reading(&mut self, peer: usize) -> Result<()> {
        if self.shakes_hands_with(peer) {
            full_fence();
        }
        self.check_link(peer)
    }

    #[inline(never)]
    fn shake_hands(&mut self, peer: usize) -> Result<()> {
        let Endpoint {
            link,
            token,
            peer_token,
            ..
        } = *self.at(peer);
        if matches!(link, Link::NotAdded | Link::Removed) {
            return Ok(());
        }
        let theirs = crate::Layout::hello(peer, self.fabric.rank());
        let found = self.fabric.load(theirs + TOKEN);
        if found != peer_token {
            self.restart(peer, found);
            if link == Link::Up {
                return Err(self.report(Error::PeerReset { peer }));
            }
        } else if link != Link::Connecting {
            return Ok(());
        }
        if found == 0 || self.fabric.load(theirs + ECHO) != token {
            return Ok(());
        }
        let mut words = [0; 16];
        self.fabric.refresh(theirs, LINE);
        self.fabric.region().load_words(theirs, &mut words);
        full_fence();
        if self.was_reset(peer) {
            return Ok(());
        }
        let (oldest, newest) = (
            words[VERSIONS / 4] as u16,
            (words[VERSIONS / 4] >> 16) as u16,
        );
        let link = if oldest > FORMAT_VERSION || newest < OLDEST_VERSION {
            Link::NoCommonVersion
        } else if !words[SHAPE / 4..].iter().eq(&self.fabric.layout().shape()) {
            Link::LayoutMismatch
        } else {
            Link::Up
        };
        let endpoint = self.at_mut(peer);
        (endpoint.features, endpoint.eager_budget) =
            (Features(words[FEATURES / 4]), words[EAGER_BUDGET / 4]);
        endpoint.link = link;
        if link == Link::Up {
            Ok(())
        } else {
            Err(self.report(self.why_down(peer)))
        }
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
        self.clear_mailbox(peer);
        self.fabric.store(
            crate::Layout::hello(self.fabric.rank(), peer) + ECHO,
            peer_token,
        );
        // The peer may lay the region out differently, so its presence line proves nothing.
        self.fabric.platform().ring(peer);
    }

    fn clear_mailbox(&self, peer: usize) {
        let layout = self.fabric.layout();
        let (start, length) = (
            layout.mailbox(self.fabric.rank(), peer),
            (layout.ring_slots as usize + 1) * LINE,
        );
        for offset in (start..start + length).step_by(4) {
            self.fabric.region().store_words(offset, &[0]);
        }
        self.fabric.publish(start, length);
    }

    #[cold]
    pub(crate) fn why_down(&self, peer: usize) -> Error {
        match self.at(peer).link {
            Link::Up | Link::Connecting => Error::Busy,
            Link::NotAdded | Link::Removed => Error::NotConnected { peer },
            Link::LayoutMismatch => Error::LayoutMismatch { peer },
            Link::Corrupt => Error::Corrupt { peer },
            Link::NoCommonVersion => {
                let versions = self
                    .fabric
                    .load(crate::Layout::hello(peer, self.fabric.rank()) + VERSIONS);
                Error::NoCommonVersion {
                    peer,
                    oldest: versions as u16,
                    newest: (versions >> 16) as u16,
                }
            }
        }
    }

    pub(super) fn report(&self, error: Error) -> Error {
        if let Some(callback) = self.on_error {
            callback(error);
        }
        error
    }
}
