//! The sender's side of the protocols.

use super::record::{Data, Ending, State, Work};
use super::wire::{Abort, ClearToSend, Finish, First, OVERHEAD, Piece, RequestToSend, Whole, Wire};
use super::{Buffer, Envelope, Id, Matcher, Messenger, piece};
use crate::error::Failure;
use crate::transport::Stamp;
use crate::{Head, Platform};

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
    pub fn send(
        &mut self,
        peer: usize,
        envelope: Envelope,
        buffer: B,
        mode: Mode,
    ) -> Result<Id, Failure> {
        self.check_link(peer)?;
        let length = buffer.length();
        let id = (self.records).insert(State::Queued, peer as u16, Data::User(buffer))?;
        let record = &mut self.records[id];
        (record.envelope, record.length, record.mode) = (envelope, length, mode);
        record.end = length;
        self.append(id, Work::Envelope);
        self.pump(peer);
        if B::FAST_PATHS && self.peer(peer).has_work::<B>() {
            self.mark_busy(peer);
        }
        Ok(id)
    }

    /// Sends a frame that has no data. The ring must have room.
    #[inline(always)]
    pub(super) fn send_head<W: Wire>(&mut self, peer: usize, fields: &W) {
        let stamp = Stamp::of(W::KIND, size_of::<W>());
        self.transport.push(peer, stamp, fields.words(), None);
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

    /// Sends one frame of the first send that is not fully announced. The ring must have room.
    #[inline(always)]
    pub(super) fn send_envelope(&mut self, peer: usize) -> bool {
        let Some(id) = self.first(peer, Work::Envelope) else {
            return false;
        };
        let has_sent = match self.records[id].state {
            State::SendingEager => self.send_piece(peer, id),
            _ => self.announce(peer, id),
        };
        let record = &self.records[id];
        let is_rendezvous = record.state == State::AwaitingClear;
        if has_sent && (is_rendezvous || record.cursor == record.end) {
            self.dequeue(id, Work::Envelope);
            if !is_rendezvous {
                self.end(id, Ending::Delivered);
            }
        }
        has_sent
    }

    fn announce(&mut self, peer: usize, id: Id) -> bool {
        let (length, mode) = (self.records[id].length, self.records[id].mode);
        let charged = self.peer(peer).charged;
        let eager = mode != Mode::Synchronous
            && length <= self.settings.eager_limit as usize
            && self.charge(peer, length);
        // An eager head is the start of this one, with the length as its fourth word.
        let mut head = RequestToSend {
            envelope: self.records[id].envelope,
            send: length as u32,
            cancel_word: 0,
            length: length as u64,
            address: 0,
        };
        let (kind, size, wanted) = if !eager {
            if B::LENDABLE {
                head.address = self.address_to_lend(id);
            }
            // Copying it through two regions would take longer than the answer does.
            let is_bulk = head.address != 0 && self.is_remote(peer);
            let lead = if is_bulk {
                0
            } else {
                length.min(self.settings.rndv_eager_limit as usize)
            };
            let has_lead = lead > 0 && self.charge(peer, lead);
            let rank = self.transport.fabric().rank();
            (head.send, head.cancel_word) = (id.0, self.transport.cancel_word(rank, id.0));
            let lead = if has_lead { lead } else { 0 };
            (RequestToSend::KIND, size_of::<RequestToSend>(), lead)
        } else if length <= TINY {
            (Whole::KIND, size_of::<Whole>(), length)
        } else {
            (First::KIND, size_of::<First>(), length)
        };
        let (record, fields) = (&mut self.records[id], (kind, &head.words()[..size / 4]));
        let buffer = crate::present(record.buffer());
        let sent = piece::send(&mut self.transport, peer, fields, buffer, 0..wanted);
        if !eager || sent.is_none() {
            // A rendezvous request pays only for the bytes that it did carry.
            let carried = sent.filter(|&sent| sent > 0);
            let cost = carried.map_or(0, |sent| sent as u32 + OVERHEAD);
            self.peers.at(peer).charged = charged.wrapping_add(cost);
        }
        let Some(sent) = sent else { return false };
        (record.cursor, record.lent) = (sent, head.address != 0);
        record.state = match eager {
            true => State::SendingEager,
            false => State::AwaitingClear,
        };
        true
    }

    /// Sends one frame of the first cleared send. The ring must have room.
    #[inline]
    pub(super) fn send_stream(&mut self, peer: usize) -> bool {
        let Some(id) = self.first(peer, Work::Stream) else {
            return false;
        };
        let is_lent = B::LENDABLE && self.records[id].state == State::StreamingLent;
        if is_lent {
            // A piece that is claimed must go at once, in its slot if other peers hold all fragments.
            if !self.transport.has_fragment_for(peer) && self.transport.holds_fragments(peer) {
                return false;
            }
            if !self.claim_piece(peer, id) {
                return true;
            }
        }
        let has_sent = self.send_piece(peer, id);
        let record = &mut self.records[id];
        if record.cursor == record.end {
            record.lent &= !is_lent;
            self.dequeue(id, Work::Stream);
            self.carry_on(id);
        }
        has_sent
    }

    fn send_piece(&mut self, peer: usize, id: Id) -> bool {
        let record = &mut self.records[id];
        let (receive, left) = (record.remote, record.cursor..record.end);
        let Some(buffer) = record.buffer() else {
            record.cursor = record.end;
            self.send_head(peer, &Abort { receive });
            return true;
        };
        let head = Piece { receive };
        let fields = (Piece::KIND, head.words());
        let sent = piece::send(&mut self.transport, peer, fields, buffer, left);
        record.cursor += sent.unwrap_or(0);
        sent.is_some()
    }

    /// Moves a cleared send that is in no queue to its next state.
    fn carry_on(&mut self, id: Id) {
        let record = &mut self.records[id];
        if record.cursor < record.end {
            record.state = State::Streaming;
            self.enqueue(id, Work::Stream);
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
            self.dequeue(id, Work::Cancel);
        }
        Some(())
    }

    /// Like [`on_claimed`](Self::on_claimed), for an answer that says how the data is to come.
    #[inline]
    pub(super) fn on_answer(&mut self, peer: usize, id: Id) -> Option<()> {
        if B::LENDABLE && self.records.named_by(peer, id)?.state == State::StreamingLent {
            self.await_new_answer(id);
        }
        self.on_claimed(peer, id)
    }

    pub(super) fn on_clear_to_send(&mut self, peer: usize, clear: ClearToSend) -> Option<()> {
        let id = Id(clear.send);
        self.on_answer(peer, id)?;
        let is_remote = self.is_remote(peer);
        let record = &mut self.records[id];
        let end = usize::try_from(clear.stream_end).ok()?;
        let copy_end = usize::try_from(clear.copy_end).ok()?;
        let copies = copy_end > end;
        if !(record.cursor <= end && end <= copy_end && copy_end <= record.length)
            || copies && !(B::LENDABLE && record.lent)
            || copies && is_remote && end != record.cursor
        {
            return None;
        }
        (record.remote, record.end, record.copy_end, record.lent) =
            (clear.receive, end, copy_end, copies);
        if copies && is_remote {
            self.start_bulk(peer, id, Some(clear.receive));
        } else if copies {
            (record.address, record.number) = (clear.address, clear.generation);
            self.peer(peer).helping = id;
            self.mark_busy(peer);
        }
        self.carry_on(id);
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
            self.carry_on(id);
        }
        Some(())
    }
}
