//! Moves everything on: reads the rings, and sends what has been waiting for room.

use super::record::Work;
use super::{Buffer, Id, Matcher, Messenger};
use crate::Platform;
use crate::transport::Room;

/// The most rings that one poll reads when the news may come from anywhere.
const RINGS_PER_POLL: usize = 16;

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Reads every ring and sends what can be sent. True if anything moved.
    pub fn poll(&mut self) -> bool {
        self.poll_all(Id::NONE)
    }

    fn poll_all(&mut self, until: Id) -> bool {
        self.stalled = false;
        let mut moved = false;
        for index in 0..self.transport.sources() {
            let peer = self.transport.source(index);
            moved |= self.drain(peer, until);
            if !B::FAST_PATHS {
                moved |= self.pump(peer);
            }
        }
        (B::FAST_PATHS && self.pump_busy()) | moved
    }

    /// Like [`poll`](Self::poll), but in constant time: it reads the ring of `peer`, no further
    /// than the end of `until`, and one other ring in turn. With no `peer` it reads several.
    #[inline]
    pub fn poll_near(&mut self, peer: Option<usize>, until: Id) -> bool {
        if !B::FAST_PATHS {
            return self.poll_all(until);
        }
        let moved = match peer {
            Some(peer) => {
                let other = self.next_in_turn().filter(|&other| other != peer);
                self.drain(peer, until) | other.is_some_and(|other| self.drain(other, until))
            }
            None => self.drain_in_turn(until),
        };
        (!self.busy.is_empty() && self.pump_busy()) | moved
    }

    /// Reads rings until one has something. A poll that finds nothing may cost the rank its CPU.
    #[inline]
    fn drain_in_turn(&mut self, until: Id) -> bool {
        (0..self.transport.sources().min(RINGS_PER_POLL))
            .any(|_| (self.next_in_turn()).is_some_and(|source| self.drain(source, until)))
    }

    #[inline(always)]
    pub(super) fn next_in_turn(&mut self) -> Option<usize> {
        let (sources, next) = (self.transport.sources(), self.turn + 1);
        self.turn = if next < sources { next } else { 0 };
        (sources > 0).then(|| self.transport.source(self.turn))
    }

    #[inline(never)]
    fn pump_busy(&mut self) -> bool {
        let (mut index, mut moved) = (0, false);
        while let Some(&peer) = self.busy.get(index) {
            moved |= self.pump(peer.into());
            if self.peer(peer.into()).has_work::<B>() {
                index += 1;
            } else {
                self.peer(peer.into()).is_busy = false;
                self.busy.swap_remove(index);
            }
        }
        moved
    }

    /// Sends all that `peer` has room for, answers before data.
    pub(super) fn pump(&mut self, peer: usize) -> bool {
        let mut moved = false;
        while self.peer(peer).has_work::<B>() && self.pump_once(peer, moved) {
            moved = true;
        }
        moved
    }

    #[inline(always)]
    fn pump_once(&mut self, peer: usize, has_moved: bool) -> bool {
        if let Some(cancelling) = &self.cancelling
            && (cancelling.settle)(self, peer)
        {
            return true;
        }
        let has_room = match self.transport.room_for(peer) {
            Room::Free => true,
            Room::Taken => false,
            Room::Broken => return self.fail(peer),
        };
        // None of these may keep the next from its turn by being short of a fragment.
        has_room && self.send_reply(peer)
            || B::LENDABLE && (self.pull(peer, has_room) || self.help(peer))
            || has_room && self.send_envelope(peer)
            // In an exchange the stream goes on as the peer's frames are read.
            || has_room
                && !(B::LENDABLE && has_moved && self.transport.may_have_frame(peer))
                && self.send_stream(peer)
    }

    /// The first operation with `peer` that has this kind of work.
    #[inline(always)]
    pub(super) fn first(&mut self, peer: usize, work: Work) -> Option<Id> {
        self.peer(peer).queues[work as usize].first()
    }

    /// Has `work` done for an operation, after the others that wait for it.
    #[inline(always)]
    pub(super) fn enqueue(&mut self, id: Id, work: Work) {
        self.append(id, work);
        self.mark_busy(self.records[id].peer.into());
    }

    /// [`enqueue`](Self::enqueue), for a caller that [marks](Self::mark_busy) the peer itself.
    pub(super) fn append(&mut self, id: Id, work: Work) {
        let state = self.peers.at(self.records[id].peer.into());
        state.queues[work as usize].push(&mut self.records, id);
    }

    pub(super) fn dequeue(&mut self, id: Id, work: Work) {
        let state = self.peers.at(self.records[id].peer.into());
        state.queues[work as usize].remove(&mut self.records, id);
    }

    /// Has later polls pump `peer`. Without fast paths they pump every peer.
    #[inline(always)]
    pub(super) fn mark_busy(&mut self, peer: usize) {
        if B::FAST_PATHS && !core::mem::replace(&mut self.peer(peer).is_busy, true) {
            // There is room for every peer.
            let _ = self.busy.push(peer as u16);
        }
    }

    /// Whether anything is left to send or copy.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        match B::FAST_PATHS {
            true => !self.busy.is_empty(),
            false => self.peers.iter().any(|state| state.has_work::<B>()),
        }
    }
}
