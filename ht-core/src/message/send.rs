//! The sender's side of the protocols.

use super::record::{Data, Ending, State};
use super::wire::{Abort, ClearToSend, Finish, First, OVERHEAD, Piece, RequestToSend, Whole, Wire};
use super::{Buffer, Envelope, Id, Matcher, Messenger, piece};
use crate::{Head, Platform, Result};

/// When a send may end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Once its buffer is free. A ready send is a standard one.
    Standard,
    /// Once its buffer is free and a receive has matched it.
    Synchronous,
}

/// The most data that shares a cache line with its envelope.
pub const TINY: usize = Head::MAX - size_of::<Whole>();

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Starts a send.
    pub fn send(&mut self, peer: usize, envelope: Envelope, buffer: B, mode: Mode) -> Result<Id> {
        self.check_link(peer)?;
        let length = buffer.length();
        let id = (self.records).insert(State::Queued, peer as u16, Data::User(buffer))?;
        let record = &mut self.records[id];
        (record.envelope, record.length, record.mode) = (envelope, length, mode);
        self.peers.at(peer).envelopes.push(&mut self.records, id);
        self.start(peer);
        Ok(id)
    }

    /// Takes `length` bytes out of the peer's budget, if it has them.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn charge(&mut self, peer: usize, length: usize) -> bool {
        let budget = self.transport.at(peer).eager_budget;
        let state = self.peers.at(peer);
        let charged = state.charged.wrapping_add(length as u32 + OVERHEAD);
        if charged.wrapping_sub(state.refunded) > budget {
            state.refunded = self.transport.budget_released_by(peer);
            if charged.wrapping_sub(state.refunded) > budget {
                return false;
            }
        }
        state.charged = charged;
        true
    }

    /// Sends one frame of the first send that is not fully announced.
    #[inline]
    pub(super) fn send_envelope(&mut self, peer: usize) -> Result<bool> {
        let Some(id) = self.peer(peer).envelopes.first() else {
            return Ok(false);
        };
        if self.records[id].state == State::SendingEager {
            self.send_piece(peer, id)?;
        } else {
            self.announce(peer, id)?;
        }
        let record = &self.records[id];
        let is_rendezvous = record.state == State::AwaitingClear;
        if is_rendezvous || record.cursor == record.end {
            self.peers.at(peer).envelopes.remove(&mut self.records, id);
            if !is_rendezvous {
                self.end(id, Ending::Delivered);
            }
        }
        Ok(true)
    }

    fn announce(&mut self, peer: usize, id: Id) -> Result<()> {
        self.transport.check_room(peer)?;
        let record = &self.records[id];
        let (envelope, length, mode) = (record.envelope, record.length, record.mode);
        let charged = self.peer(peer).charged;
        let eager = mode != Mode::Synchronous
            && length <= self.settings.eager_limit as usize
            && self.charge(peer, length);
        let (head, wanted, address) = if eager {
            let head = if length <= TINY {
                Whole { envelope }.head()
            } else {
                let length = length as u32;
                First { envelope, length }.head()
            };
            (head, length, 0)
        } else {
            let lead = length.min(self.settings.rndv_eager_limit as usize);
            let has_lead = lead > 0 && self.charge(peer, lead);
            let lead = if has_lead { lead } else { 0 };
            let address = if B::LENDABLE {
                self.address_to_lend(id)
            } else {
                0
            };
            let rank = self.transport.fabric().rank();
            let request = RequestToSend {
                envelope,
                send: id.0,
                cancel_word: self.transport.cancel_word(rank, id.0),
                length: length as u64,
                address,
            };
            (request.head(), lead, address)
        };
        let record = &mut self.records[id];
        let buffer = crate::present(record.buffer());
        let sent = piece::send(&mut self.transport, peer, head, buffer, 0, wanted);
        if !eager || sent.is_err() {
            // A rendezvous request pays only for the bytes that it did carry.
            let carried = sent.ok().filter(|&sent| sent > 0);
            let cost = carried.map_or(0, |sent| sent as u32 + OVERHEAD);
            self.peers.at(peer).charged = charged.wrapping_add(cost);
        }
        (record.cursor, record.end, record.lent) = (sent?, length, address != 0);
        record.state = if eager {
            State::SendingEager
        } else {
            State::AwaitingClear
        };
        Ok(())
    }

    /// Sends one frame of the first cleared send.
    #[inline]
    pub(super) fn send_stream(&mut self, peer: usize) -> Result<bool> {
        let Some(id) = self.peer(peer).streams.first() else {
            return Ok(false);
        };
        let is_lent = B::LENDABLE && self.records[id].state == State::StreamingLent;
        if is_lent {
            // A piece that is claimed must go at once.
            self.transport.check_room_for_piece(peer)?;
            if !self.claim_piece(peer, id) {
                return Ok(true);
            }
        }
        self.send_piece(peer, id)?;
        if self.records[id].cursor == self.records[id].end {
            self.records[id].lent &= !is_lent;
            self.peers.at(peer).streams.remove(&mut self.records, id);
            self.carry_on(peer, id);
        }
        Ok(true)
    }

    fn send_piece(&mut self, peer: usize, id: Id) -> Result<()> {
        let record = &mut self.records[id];
        let (receive, position) = (record.remote, record.cursor);
        if let Some(buffer) = record.buffer() {
            let (wanted, head) = (record.end - position, Piece { receive }.head());
            let sent = piece::send(&mut self.transport, peer, head, buffer, position, wanted)?;
            record.cursor += sent;
        } else {
            self.transport.check_room(peer)?;
            self.transport.push(peer, &Abort { receive }.head(), None);
            record.cursor = record.end;
        }
        Ok(())
    }

    /// Moves a cleared send that is in no queue to its next state.
    fn carry_on(&mut self, peer: usize, id: Id) {
        let record = &mut self.records[id];
        if record.cursor < record.end {
            record.state = State::Streaming;
            self.peers.at(peer).streams.push(&mut self.records, id);
            self.mark_busy(peer);
        } else if B::LENDABLE && record.lent {
            record.state = State::AwaitingFinish;
        } else {
            self.end(id, Ending::Delivered);
        }
    }

    /// Notes that a rendezvous request is matched. `None` if the peer names no open request.
    pub(super) fn on_claimed(&mut self, peer: usize, id: Id) -> Option<()> {
        let record = self.records.named_by(peer, id)?;
        let cancelling = record.state == State::Cancelling;
        if !cancelling && record.state != State::AwaitingClear {
            return None;
        }
        record.state = State::AwaitingClear;
        let state = self.peers.at(peer);
        if !core::mem::replace(&mut record.claimed, true) {
            state.answers = state.answers.wrapping_add(1);
        }
        if cancelling {
            state.cancelling.remove(&mut self.records, id);
        }
        Some(())
    }

    /// Like [`on_claimed`](Self::on_claimed), for an answer that says how the data is to come.
    #[inline]
    pub(super) fn on_answer(&mut self, peer: usize, id: Id) -> Option<()> {
        if B::LENDABLE && self.records.named_by(peer, id)?.state == State::StreamingLent {
            self.await_new_answer(peer, id);
        }
        self.on_claimed(peer, id)
    }

    pub(super) fn on_clear_to_send(&mut self, peer: usize, clear: ClearToSend) -> Option<()> {
        let id = Id(clear.send);
        self.on_answer(peer, id)?;
        let record = &mut self.records[id];
        let end = usize::try_from(clear.stream_end).ok()?;
        let copy_end = usize::try_from(clear.copy_end).ok()?;
        let copies = copy_end > end;
        if !(record.cursor <= end && end <= copy_end && copy_end <= record.length)
            || copies && !(B::LENDABLE && record.lent)
        {
            return None;
        }
        (record.remote, record.end, record.copy_end, record.lent) =
            (clear.receive, end, copy_end, copies);
        if copies {
            (record.address, record.number) = (clear.address, clear.generation);
            self.peer(peer).helping = id;
            self.mark_busy(peer);
        }
        self.carry_on(peer, id);
        Some(())
    }

    pub(super) fn on_finish(&mut self, peer: usize, finish: Finish) -> Option<()> {
        let id = Id(finish.send);
        let record = self.records.named_by(peer, id)?;
        let end = usize::try_from(finish.stream_end).ok()?;
        let waiting = record.state == State::AwaitingFinish;
        let is_lent = record.lent && (waiting || record.state == State::Streaming);
        if !(is_lent && (record.end..=record.copy_end).contains(&end)) {
            return None;
        }
        (record.end, record.lent) = (end, false);
        self.peer(peer).helping = Id::NONE;
        if waiting {
            self.carry_on(peer, id);
        }
        Some(())
    }
}
