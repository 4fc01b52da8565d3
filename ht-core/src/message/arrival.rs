//! What each frame that arrives does to the operations.

use super::piece::Payload;
use super::record::{Data, Ending, State, Work};
use super::wire::{
    Abort, Claimed, ClearToSend, ClearToStream, Finish, First, OVERHEAD, Piece, RequestToSend,
    Whole, Wire, Words, fields_size,
};
use super::{Buffer, Envelope, Id, Matcher, Messenger};
use crate::error::Failure;
use crate::transport::{Polled, Stamp};
use crate::tuning::exceeds_cache;
use crate::{Platform, storage::List};

/// Why a frame stays in its ring.
// A whole word, so that a `Handled` comes back in registers.
#[repr(u32)]
enum Refusal {
    Invalid,
    NoStorage,
}

/// The operation that a frame is for, or [`Id::NONE`].
type Handled = Result<Id, Refusal>;

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Handles what `peer` has sent, stopping early once `until` has ended. True if there was any.
    #[inline(always)]
    pub(super) fn drain(&mut self, peer: usize, until: Id) -> bool {
        self.transport.may_have_frame(peer) && self.drain_frames(peer, until)
    }

    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn drain_frames(&mut self, peer: usize, until: Id) -> bool {
        let mut handled = 0;
        // A burst ends whenever this rank catches up with the sender, which is no reason to
        // leave the fast path.
        while B::FAST_PATHS
            && let (taken @ 1.., ended) = self.drain_whole(peer, until)
        {
            handled += taken;
            let is_enough = ended || handled >= self.transport.ring_slots(peer);
            if is_enough || !self.transport.may_have_frame(peer) {
                return true;
            }
        }
        self.drain_any(peer, until) || handled > 0
    }

    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn drain_any(&mut self, peer: usize, until: Id) -> bool {
        let mut handled = 0;
        while handled < self.transport.ring_slots(peer) {
            let (slot, stamp) = match self.transport.next_slot(peer) {
                Polled::Nothing => break,
                Polled::Frame(found) => found,
                Polled::Break => return self.fail(peer),
            };
            // A receive ends only once its frame is known not to have been overwritten after a reset.
            let finished = match self.on_frame(peer, slot, stamp) {
                Ok(finished) if self.transport.advance(peer) => finished,
                Ok(_) => return self.fail(peer),
                Err(Refusal::Invalid) => {
                    self.transport.close_as_corrupt(peer);
                    return self.fail(peer);
                }
                Err(Refusal::NoStorage) => {
                    self.stalled = true;
                    break;
                }
            };
            handled += 1;
            // A sender that waits for fragments must not wait until its whole stream is read.
            if B::FAST_PATHS && stamp.has_fragment() {
                self.transport.acknowledge(peer);
            }
            // In an exchange the two directions take turns. A later pump meets any failure again.
            if B::LENDABLE
                && self.first(peer, Work::Stream).is_some()
                && self.transport.finds_room(peer)
            {
                self.send_stream(peer);
            }
            if finished != Id::NONE {
                self.end(finished, Ending::Delivered);
                if finished == until {
                    break;
                }
            }
        }
        if handled > 0 {
            // Any earlier, and the polling peer would have the line back before the answer.
            if B::FAST_PATHS {
                self.transport.prefetch_answer(peer);
            }
            self.transport.acknowledge(peer);
        }
        handled > 0
    }

    /// Gives the receive that the frame completes, if any.
    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn on_frame(&mut self, peer: usize, slot: usize, stamp: Stamp) -> Handled {
        let kind = stamp.kind();
        let data = fields_size(kind)
            .and_then(|fields| self.transport.data_of(peer, (slot, stamp), fields))
            .ok_or(Refusal::Invalid)?;
        let inbox = self.transport.inbox_area(peer);
        let line = inbox.region().line(slot);
        let words: Words = core::array::from_fn(|index| line.get(4 + 4 * index));
        let carried = data.end - data.start;
        let (id, position) = match kind {
            Whole::KIND | First::KIND | RequestToSend::KIND => {
                (self.on_envelope(peer, kind, &words, carried)?, 0)
            }
            Piece::KIND => self.on_piece(peer, Piece::of(&words), carried)?,
            _ => (self.on_control(peer, kind, &words)?, 0),
        };
        if id == Id::NONE {
            return Ok(id);
        }
        let (record, is_piece) = (&mut self.records[id], B::LENDABLE && kind == Piece::KIND);
        let payload = Payload {
            offset: data.start,
            length: carried,
            is_far: is_piece && self.transport.at(peer).proximity.is_far(),
            exceeds_cache: is_piece && exceeds_cache(record.length),
        };
        payload.deliver(
            self.transport.data_area(peer, stamp),
            &mut record.data,
            position,
        );
        if record.state != State::Receiving || record.cursor < record.end {
            return Ok(Id::NONE);
        }
        let is_unexpected = matches!(record.data, Data::Unexpected(_));
        if is_unexpected {
            record.state = State::UnexpectedEager;
        }
        self.stop_arriving(peer, id);
        Ok(if is_unexpected { Id::NONE } else { id })
    }

    #[inline(always)]
    fn on_control(&mut self, peer: usize, kind: u8, words: &Words) -> Handled {
        let valid = match kind {
            Abort::KIND => self.on_abort(peer, Abort::of(words)),
            Claimed::KIND => self.on_claimed(peer, Id(Claimed::of(words).send)),
            ClearToSend::KIND => self.on_clear_to_send(peer, Wire::of(words)),
            // Neither may end a send whose buffer the network has.
            _ if self.is_remote(peer) => None,
            ClearToStream::KIND if B::LENDABLE => self.on_clear_to_stream(peer, Wire::of(words)),
            Finish::KIND if B::LENDABLE => self.on_finish(peer, Wire::of(words)),
            _ => None,
        };
        valid.map(|()| Id::NONE).ok_or(Refusal::Invalid)
    }

    /// Matches or keeps a message whose first frame has `carried` so many bytes.
    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn on_envelope(&mut self, peer: usize, kind: u8, words: &Words, carried: usize) -> Handled {
        let (request, is_request) = (RequestToSend::of(words), kind == RequestToSend::KIND);
        let envelope = request.envelope;
        let length = match kind {
            Whole::KIND => carried,
            First::KIND => self.check_first(peer, First::of(words))?,
            _ => usize::try_from(request.length).unwrap_or(usize::MAX),
        };
        if carried > length {
            return Err(Refusal::Invalid);
        }
        let kept = if is_request { carried } else { length };
        let is_free = is_request && kept == 0;
        let charge = if is_free { 0 } else { kept as u32 + OVERHEAD };
        let posted = self.matcher.find_receive(peer, &envelope);
        let posted = posted.filter(|&id| self.records[id].state == State::Posted);
        let id = if let Some(id) = posted {
            self.release_budget(peer, charge);
            if is_request && !(self.transport).claim(peer, request.send, request.cancel_word) {
                return Ok(Id::NONE);
            }
            self.matcher.forget(id);
            id
        } else {
            if is_request {
                self.sweep_cancelled(peer);
            }
            (self.keep_unexpected(peer, &envelope, kept)).ok_or(Refusal::NoStorage)?
        };
        let record = &mut self.records[id];
        (record.peer, record.envelope, record.charge) = (peer as u16, envelope, charge);
        (record.length, record.end, record.cursor) = (length, length, carried);
        if !is_request {
            record.state = State::Receiving;
            if carried < length {
                self.peer(peer).arriving = id;
            }
            return Ok(id);
        }
        record.state = State::UnexpectedRequest;
        (record.remote, record.number) = (request.send, request.cancel_word);
        if B::LENDABLE {
            record.address = request.address;
        }
        if posted.is_some() {
            self.queue_clear_to_send(peer, id);
            // Then the sender fills the next fragment while this rank empties the first.
            let is_first = B::LENDABLE && self.first(peer, Work::Pull) == Some(id);
            if is_first && self.transport.finds_room(peer) {
                self.try_stream(peer, id);
            }
        }
        Ok(id)
    }

    /// Gives the length of an eager message that may come in pieces.
    #[inline(always)]
    fn check_first(&mut self, peer: usize, first: First) -> Result<usize, Refusal> {
        let budget = (self.settings.eager_budget).max(self.transport.at(peer).eager_budget);
        match first.length <= budget && self.peer(peer).arriving == Id::NONE {
            true => Ok(first.length as usize),
            false => Err(Refusal::Invalid),
        }
    }

    /// Makes a record, with room for `length` bytes, for a message that has no receive.
    #[inline(always)]
    fn keep_unexpected(&mut self, peer: usize, envelope: &Envelope, length: usize) -> Option<Id> {
        let data = Data::Unexpected(List::with_capacity(self.records.store(), length).ok()?);
        let id = (self.records.insert(State::Receiving, peer as u16, data)).ok()?;
        let kept = self.matcher.keep_unexpected(id, peer, envelope);
        kept.inspect_err(|_| self.records.remove(id)).ok()?;
        Some(id)
    }

    /// The receive that a piece or an abort is for.
    fn receiving(&mut self, peer: usize, named: Id) -> Option<Id> {
        use State::{Finishing, Pulling, Receiving, ReceivingLent};
        let arriving = self.peer(peer).arriving;
        let id = if named == Id::NONE { arriving } else { named };
        let record = self.records.named_by(peer, id)?;
        let takes_pieces = record.state == Receiving
            || B::LENDABLE && matches!(record.state, Pulling | Finishing | ReceivingLent);
        (takes_pieces && record.cursor < record.end).then_some(id)
    }

    /// Counts a piece of `length` bytes, and gives its receive and its position there.
    #[inline(always)]
    fn on_piece(
        &mut self,
        peer: usize,
        piece: Piece,
        length: usize,
    ) -> Result<(Id, usize), Refusal> {
        let id = (self.receiving(peer, Id(piece.receive))).ok_or(Refusal::Invalid)?;
        let record = &mut self.records[id];
        let position = record.cursor;
        if length > record.end - position {
            return Err(Refusal::Invalid);
        }
        record.cursor += length;
        if B::LENDABLE && record.state == State::ReceivingLent {
            self.note_lent_piece(id);
        }
        Ok((id, position))
    }

    fn stop_arriving(&mut self, peer: usize, id: Id) {
        let state = self.peer(peer);
        if state.arriving == id {
            state.arriving = Id::NONE;
        }
    }

    #[cold]
    fn on_abort(&mut self, peer: usize, abort: Abort) -> Option<()> {
        let id = self.receiving(peer, Id(abort.receive))?;
        if B::LENDABLE && self.records[id].state == State::ReceivingLent {
            self.leave_stream(id);
        }
        (self.records[id].state == State::Receiving).then_some(())?;
        self.stop_arriving(peer, id);
        let record = &self.records[id];
        if matches!(record.data, Data::Unexpected(_)) {
            if !record.claimed {
                self.discard(id);
                return Some(());
            }
            self.release_budget(peer, record.charge);
        }
        self.end(id, Ending::Failed(Failure::Aborted));
        Some(())
    }
}
