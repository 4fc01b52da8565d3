//! Ending an operation early.

use super::record::{Data, Ending, State, Work};
use super::{Buffer, Id, Matcher, Messenger};
use crate::Platform;

/// The code that cancels a rendezvous request, which a board links only if its program may need it.
pub(super) struct Cancelling<T> {
    cancel: fn(&mut T, Id),
    pub settle: fn(&mut T, usize) -> bool,
}

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Has [`give_up`](Self::give_up) cancel from now on.
    #[inline(always)]
    pub fn link_cancelling(&mut self) {
        self.cancelling = Some(Cancelling {
            cancel: Self::cancel,
            settle: Self::settle_cancel,
        });
    }

    /// Cancels an operation unless it has been matched. The peer need not be polling. An eager
    /// send that has started, or a send whose id is past `cancel_slots`, carries on.
    pub fn cancel(&mut self, id: Id) {
        let record = &mut self.records[id];
        if record.state != State::AwaitingClear {
            return self.withdraw(id);
        }
        if !record.claimed && self.transport.cancel_request(id.0) {
            if let Some(network) = self.transport.network_to(record.peer.into()) {
                let word = (self.transport).cancel_word(self.transport.fabric().rank(), id.0);
                network.send_cancel(record.peer.into(), id.0, word);
            }
            let claims = self.transport.claims_of(record.peer.into());
            (record.state, record.number) = (State::Cancelling, claims);
            self.link_cancelling();
            self.enqueue(id, Work::Cancel);
        }
    }

    /// Cancels an operation that its peer knows nothing of.
    fn withdraw(&mut self, id: Id) {
        match self.records[id].state {
            State::Posted => self.matcher.forget(id),
            State::Queued => self.dequeue(id, Work::Envelope),
            _ => return,
        }
        self.end(id, Ending::Cancelled);
    }

    /// Cancels and releases an operation, and drops its buffer now. The receiver of a send gets an
    /// error if that has been matched or, until [`link_cancelling`](Self::link_cancelling), announced.
    /// False while a peer has the buffer's address; poll, and call it again.
    pub fn give_up(&mut self, id: Id) -> bool {
        match &self.cancelling {
            Some(cancelling) => (cancelling.cancel)(self, id),
            None => self.withdraw(id),
        }
        if B::LENDABLE && self.records[id].state == State::StreamingLent {
            self.recall_buffer(self.records[id].peer.into(), id);
        }
        let record = &mut self.records[id];
        if B::LENDABLE && record.lent {
            return false;
        }
        record.data = Data::None;
        self.release(id);
        true
    }

    /// Ends the first cancel, once the peer has answered every claim that could be for it.
    fn settle_cancel(&mut self, peer: usize) -> bool {
        let Some(id) = self.first(peer, Work::Cancel) else {
            return false;
        };
        let answers = self.peer(peer).answers;
        let ahead = answers.wrapping_sub(self.records[id].number);
        let has_all = || answers == self.transport.claims_of(peer);
        let settled = match self.transport.network_to(peer) {
            // The count that the cancel saw was out of date.
            Some(network) => network.has_answered_cancels(peer) && has_all(),
            None => ahead.cast_signed() >= 0 || has_all(),
        };
        if settled {
            self.dequeue(id, Work::Cancel);
            self.end(id, Ending::Cancelled);
        }
        settled
    }

    /// Whether an unexpected message can still be received. If not it is dropped, and the id is void.
    pub fn still_stands(&mut self, id: Id) -> bool {
        let (record, transport) = (&self.records[id], &self.transport);
        let cancelled = record.state == State::UnexpectedRequest
            && !record.claimed
            && !transport.request_stands(record.peer.into(), record.remote, record.number);
        if cancelled {
            self.discard(id);
        }
        !cancelled
    }

    /// Drops cancelled requests, whenever there may be enough of them to pay for the search.
    pub(super) fn sweep_cancelled(&mut self, peer: usize) {
        let cancels = self.transport.cancel_count(peer);
        let swept = &mut self.peers.at(peer).swept;
        if cancels.wrapping_sub(*swept) as usize > self.records.ids().len() / 4 {
            *swept = cancels;
            self.records.ids().for_each(|id| _ = self.still_stands(id));
        }
    }
}
