//! Telling peers on which communicators this rank may still send.
//!
//! A receive whose request was freed must still take its message, however late that comes. But
//! finalizing must not wait for it if no message will come, and only the senders know that.

use super::connect::Connected;
use super::{Buffer, Id, Matcher, Messenger, PeerState};
use crate::Platform;
use crate::fabric::full_fence;
use crate::format::presence;

/// A set of a rank's scopes: the world model, and sessions. Each communicator belongs to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scopes(pub u32);

impl Scopes {
    /// No scope.
    pub const NONE: Self = Self(0);
    /// Open from the start, and never again once it is closed.
    pub const WORLD: Self = Self(1);
    /// How many sessions can be told apart.
    pub const SESSIONS: usize = 30;
    /// Every session.
    pub const ALL_SESSIONS: Self = Self(((1 << Self::SESSIONS) - 1) << 1);
    /// Every scope.
    pub const ALL: Self = Self(Self::WORLD.0 | Self::ALL_SESSIONS.0);

    /// The session with this index, which is below [`SESSIONS`](Self::SESSIONS).
    pub const fn session(index: usize) -> Self {
        Self(2 << index)
    }

    /// Those of these scopes that a rank's `scopes` word shows to be open.
    pub const fn open_in(self, word: u32) -> Self {
        Self((word ^ Self::WORLD.0) & self.0)
    }
}

/// In the `scopes` word: the rank wants to be woken when a peer closes a scope.
const WATCHING: u32 = 1 << 31;

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    fn scopes_word(&self, rank: usize) -> u32 {
        self.transport.load_presence(rank, presence::SCOPES)
    }

    /// Sets this rank's word to its bits in `kept`, and `added`.
    fn change_scopes_word(&mut self, kept: u32, added: u32) {
        let word = self.scopes_word(self.transport.fabric().rank()) & kept | added;
        self.transport.store_presence(presence::SCOPES, word);
        // Of a rank that closes and one that starts to watch, at least one sees the other.
        full_fence();
    }

    /// Says that this rank may send in these sessions.
    pub fn open_scopes(&mut self, sessions: Scopes) {
        self.change_scopes_word(u32::MAX, sessions.0);
    }

    /// Says that no more messages will come from this rank in `scopes`. All must have been
    /// [announced](Self::has_announced_all).
    pub fn close_scopes(&mut self, scopes: Scopes) {
        self.change_scopes_word(!scopes.0, scopes.0 & Scopes::WORLD.0);
        for peer in 0..self.peers.len() {
            if self.transport.is_taken(peer) && self.scopes_word(peer) & WATCHING != 0 {
                self.transport.notify(peer);
            }
        }
    }

    /// Whether `source`, or else every rank, has closed `scopes`. If so, one more
    /// [`poll`](Self::poll) finds all that was sent in them. If not, this rank will be woken,
    /// except by a rank that only finalizes.
    pub fn have_closed(&mut self, source: Option<usize>, scopes: Scopes) -> bool {
        self.change_scopes_word(u32::MAX, WATCHING);
        let mut sources = source.map_or(0..self.peers.len(), |peer| peer..peer + 1);
        sources.all(|peer| {
            // A remote peer tells only those that have a link to it.
            if self.is_remote(peer) {
                self.transport.notify(peer);
            }
            self.has_finalized(peer) || scopes.open_in(self.scopes_word(peer)) == Scopes::NONE
        })
    }

    /// Whether `peer` has left its job, or is a guest no more.
    #[inline(always)]
    pub fn has_finalized(&self, peer: usize) -> bool {
        !self.transport.is_taken(peer)
            || self.transport.load_presence(peer, presence::FINALIZED) == 1
    }

    /// Wakes every peer that sleeps.
    pub fn notify_all(&self) {
        let peers = (0..self.peers.len()).filter(|&peer| self.transport.is_taken(peer));
        peers.for_each(|peer| self.transport.notify(peer));
    }

    /// Whether the envelope of every send is in its ring.
    pub fn has_announced_all(&self) -> bool {
        match B::FAST_PATHS {
            true => {
                (self.busy.iter()).all(|&peer| self.peers[usize::from(peer)].has_announced_all())
            }
            false => self.peers.iter().all(PeerState::has_announced_all),
        }
    }

    /// Ids that include every operation that [is released](Self::is_released).
    pub fn maybe_released(&self) -> impl Iterator<Item = Id> + use<P, M, B> {
        let any = self.unfinished_detached != 0;
        self.records.ids().take_while(move |_| any)
    }

    /// Whether `id` was released, and has not ended.
    pub fn is_released(&self, id: Id) -> bool {
        let record = &self.records[id];
        record.detached && record.state != super::State::Free
    }

    /// Whether a receive was too short for a message that came after its release.
    pub fn has_truncated_released(&self) -> bool {
        self.truncated_detached
    }

    /// Undoes [`finalize`](Self::finalize), except that the world model stays closed.
    pub fn resume(&mut self) -> Connected {
        self.transport.store_presence(presence::FINALIZED, 0);
        self.connect()
    }
}
