//! Ending an operation early.

use super::record::{Data, Ending, State};
use super::{Buffer, Id, Matcher, Messenger};
use crate::Platform;

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Cancels an operation unless it has been matched. The peer need not be polling. An eager
    /// send that has started, or a send whose id is past `cancel_slots`, carries on.
    pub fn cancel(&mut self, id: Id) {
        let record = &mut self.records[id];
        let peer = usize::from(record.peer);
        match record.state {
            State::Posted => self.matcher.forget(id),
            State::Queued => self.peers.at(peer).envelopes.remove(&mut self.records, id),
            State::AwaitingClear if !record.claimed && self.transport.cancel_request(id.0) => {
                (record.state, record.number) = (State::Cancelling, self.transport.claims_of(peer));
                self.peers.at(peer).cancelling.push(&mut self.records, id);
                return self.mark_busy(peer);
            }
            _ => return,
        }
        self.end(id, Ending::Cancelled);
    }

    /// Cancels and releases an operation, and drops its buffer now even if it has been matched:
    /// the receiver of such a send gets an error. False while a peer has the buffer's address;
    /// poll, and call it again.
    pub fn give_up(&mut self, id: Id) -> bool {
        self.cancel(id);
        if B::LENDABLE && self.records[id].state == State::StreamingLent {
            self.recall_buffer(self.records[id].peer.into(), id);
        }
        if self.records[id].lent {
            return false;
        }
        self.records[id].data = Data::None;
        self.release(id);
        true
    }

    /// Ends the first cancel, once the peer has answered every claim that could be for it.
    #[inline]
    pub(super) fn settle_cancel(&mut self, peer: usize) -> bool {
        let state = self.peers.at(peer);
        let Some(id) = state.cancelling.first() else {
            return false;
        };
        let ahead = state.answers.wrapping_sub(self.records[id].number);
        let settled = ahead.cast_signed() >= 0 || state.answers == self.transport.claims_of(peer);
        if settled {
            state.cancelling.remove(&mut self.records, id);
            self.end(id, Ending::Cancelled);
        }
        settled
    }

    /// Whether an unexpected message can still be received. If not it is dropped, and the id is void.
    pub fn still_stands(&mut self, id: Id) -> bool {
        let (record, transport) = (&self.records[id], &self.transport);
        let cancelled = record.state == State::UnexpectedRequest
            && !record.claimed
            && transport.cancel_word(record.peer.into(), record.remote) != record.number;
        if cancelled {
            self.discard(id);
        }
        !cancelled
    }

    /// Drops cancelled requests, whenever there may be enough of them to pay for the search.
    pub(super) fn sweep_cancelled(&mut self, peer: usize) {
        let cancels = self.transport.cancel_count(peer);
        if cancels.wrapping_sub(self.peer(peer).swept) as usize > self.records.ids().len() / 4 {
            self.peer(peer).swept = cancels;
            self.records.ids().for_each(|id| _ = self.still_stands(id));
        }
    }
}
