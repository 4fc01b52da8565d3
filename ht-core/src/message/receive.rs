//! The receiver's side of the protocols.

use super::piece;
use super::record::{ANY_PEER, Data, Ending, Record, State, Work};
use super::wire::{Claimed, ClearToSend};
use super::{Buffer, Id, Matcher, Messenger};
use crate::Platform;
use crate::error::Failure;

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Makes a receive from `peer`, or from any, for the caller to give to the matcher.
    #[inline]
    pub fn receive(&mut self, peer: Option<usize>, buffer: B) -> Result<Id, Failure> {
        if let Some(peer) = peer {
            self.check_link(peer)?;
        }
        let peer = peer.map_or(ANY_PEER, |peer| peer as u16);
        Ok((self.records).insert(State::Posted, peer, Data::User(buffer))?)
    }

    /// Takes an unexpected message from the matcher, so that its sender can no longer cancel it.
    /// False if the sender already has; the id is then void.
    pub fn claim(&mut self, id: Id) -> bool {
        let record = &mut self.records[id];
        if !matches!(record.data, Data::Unexpected(_)) || record.claimed {
            return false;
        }
        record.claimed = true;
        if record.state == State::UnexpectedRequest
            && !(self.transport).claim(record.peer.into(), record.remote, record.number)
        {
            self.discard(id);
            return false;
        }
        self.matcher.forget(id);
        true
    }

    /// Tells the sender of a [claimed](Self::claim) message, if that is not to be received at once.
    pub fn answer_claim(&mut self, id: Id) {
        if self.records[id].state == State::UnexpectedRequest {
            self.records[id].state = State::Claiming;
            self.enqueue(id, Work::Reply);
        }
    }

    /// Turns a [claimed](Self::claim) message into a receive into `buffer`, under the same id.
    pub fn receive_claimed(&mut self, id: Id, buffer: B) {
        let record = &mut self.records[id];
        if !(record.claimed && matches!(record.data, Data::Unexpected(_))) {
            crate::broken();
        }
        let (peer, state) = (record.peer.into(), record.state);
        let charge = record.charge;
        piece::hand_over(&mut record.data, record.cursor, buffer);
        if matches!(state, State::Done(_)) {
            return;
        }
        self.release_budget(peer, charge);
        match state {
            State::UnexpectedEager => self.end(id, Ending::Delivered),
            State::Claiming | State::UnexpectedRequest => {
                if state == State::Claiming {
                    self.dequeue(id, Work::Reply);
                }
                self.queue_clear_to_send(peer, id);
                // A rank that has sent since it last received may be about to again. If it copied
                // first, its peer would have nothing to copy meanwhile.
                let takes_turns =
                    B::LENDABLE && self.pulled == 0 && self.last_rendezvous != Id::NONE;
                if !(takes_turns && self.first(peer, Work::Pull).is_some()) {
                    self.pump(peer);
                }
            }
            _ => {}
        }
    }

    /// Drops an unexpected message.
    pub(super) fn discard(&mut self, id: Id) {
        let Record { peer, charge, .. } = self.records[id];
        self.release_budget(peer.into(), charge);
        self.matcher.forget(id);
        self.records.remove(id);
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn release_budget(&mut self, peer: usize, charge: u32) {
        let state = self.peers.at(peer);
        state.released = state.released.wrapping_add(charge);
        self.transport.release_budget(peer, state.released);
    }

    /// Chooses how the rest of a matched request is to come.
    pub(super) fn queue_clear_to_send(&mut self, peer: usize, id: Id) {
        let record = &mut self.records[id];
        let room = record.buffer().map_or(0, B::length);
        let wanted = record.length.min(room).max(record.cursor);
        (record.state, record.end, record.copy_end) = (State::Clearing, wanted, wanted);
        let copies = B::LENDABLE && !self.is_remote(peer) && self.plan_single_copy(peer, id);
        self.enqueue(id, if copies { Work::Pull } else { Work::Reply });
    }

    /// Answers the first request that is waiting for it. The ring must have room.
    #[inline(always)]
    pub(super) fn send_reply(&mut self, peer: usize) -> bool {
        let Some(id) = self.first(peer, Work::Reply) else {
            return false;
        };
        self.dequeue(id, Work::Reply);
        let record = &mut self.records[id];
        if record.state == State::Claiming {
            record.state = State::UnexpectedRequest;
            let send = record.remote;
            self.send_head(peer, &Claimed { send });
        } else if !(B::LENDABLE && self.try_bulk_receive(peer, id)) {
            self.send_clear_to_send(peer, id, 0);
            self.await_pieces(id);
        }
        true
    }

    pub(super) fn send_clear_to_send(&mut self, peer: usize, id: Id, address: u64) {
        let record = &self.records[id];
        let clear = ClearToSend {
            send: record.remote,
            receive: id.0,
            stream_end: record.end as u64,
            copy_end: record.copy_end as u64,
            address,
            generation: record.number,
        };
        self.send_head(peer, &clear);
    }

    pub(super) fn await_pieces(&mut self, id: Id) {
        let record = &mut self.records[id];
        record.state = State::Receiving;
        if record.cursor == record.end {
            self.end(id, Ending::Delivered);
        }
    }
}
