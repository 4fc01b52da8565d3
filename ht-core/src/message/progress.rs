//! Moves everything on: reads the rings, and sends what has been waiting for room.

use super::{Buffer, Id, Matcher, Messenger};
use crate::{Error, Platform, Result};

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
            moved |= self.drain(self.transport.source(index), until);
        }
        self.pump_busy() | moved
    }

    /// Like [`poll`](Self::poll), but in constant time: it reads the ring of `peer`, no further
    /// than the end of `until`, and one other ring in turn. With no `peer` it reads several.
    #[inline]
    pub fn poll_near(&mut self, peer: Option<usize>, until: Option<Id>) -> bool {
        let until = until.unwrap_or(Id::NONE);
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
            if self.peer(peer.into()).has_work() {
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
        loop {
            match self.pump_once(peer, moved) {
                Ok(true) => moved = true,
                Ok(false) | Err(Error::Busy) => return moved,
                Err(error) => {
                    self.fail(peer, error);
                    return true;
                }
            }
        }
    }

    #[inline]
    fn pump_once(&mut self, peer: usize, has_moved: bool) -> Result<bool> {
        // None of these may keep the next from its turn by being short of room.
        let stuck = |step: Result<bool>| match step {
            Err(Error::Busy) => Ok(false),
            _ => step,
        };
        Ok(self.settle_cancel(peer)
            || stuck(self.send_reply(peer))?
            || B::LENDABLE && (stuck(self.pull(peer))? || self.help(peer))
            || stuck(self.send_envelope(peer))?
            // In an exchange the stream goes on as the peer's frames are read.
            || !(B::LENDABLE && has_moved && self.transport.may_have_frame(peer))
                && self.send_stream(peer)?)
    }

    /// Pumps `peer` now, and again on later polls if work is left.
    pub(super) fn start(&mut self, peer: usize) {
        self.pump(peer);
        if self.peer(peer).has_work() {
            self.mark_busy(peer);
        }
    }

    pub(super) fn mark_busy(&mut self, peer: usize) {
        if !core::mem::replace(&mut self.peer(peer).is_busy, true) {
            // There is room for every peer.
            let _ = self.busy.push(peer as u16);
        }
    }
}
