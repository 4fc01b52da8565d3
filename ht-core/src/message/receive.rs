//! The receiver's side of the protocols.

use super::piece::{self, Payload};
use super::record::{ANY_PEER, Data, Ending, Record, State};
use super::wire::{
    Abort, Claimed, ClearToSend, ClearToStream, Finish, First, OVERHEAD, Piece, RequestToSend,
    Whole, Wire,
};
use super::{Buffer, Envelope, Id, Matcher, Messenger};
use crate::tuning::exceeds_cache;
use crate::{Frame, Platform, Result, storage::List, transport::Polled};

/// Why a frame stays in its ring.
// A whole word, so that a `Handled` comes back in registers.
#[repr(u32)]
enum Refusal {
    Invalid,
    NoStorage,
}

/// The receive that a frame completes, or [`Id::NONE`]. It ends only once the frame is known not
/// to have been overwritten after a reset.
type Handled = core::result::Result<Id, Refusal>;

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Makes a receive from `peer`, or from any, for the caller to give to the matcher.
    #[inline]
    pub fn receive(&mut self, peer: Option<usize>, buffer: B) -> Result<Id> {
        if let Some(peer) = peer {
            self.check_link(peer)?;
        }
        let peer = peer.map_or(ANY_PEER, |peer| peer as u16);
        Ok((self.records).insert(State::Posted, peer, Data::User(buffer))?)
    }

    /// Takes an unexpected message from the matcher, so that its sender can no longer cancel it.
    /// False if the sender already has; the id is then void.
    pub fn claim(&mut self, id: Id) -> bool {
        let record = &self.records[id];
        if !matches!(record.data, Data::Unexpected(_)) || record.claimed {
            return false;
        }
        let (peer, request) = (record.peer.into(), record.state == State::UnexpectedRequest);
        if request && !self.transport.claim(peer, record.remote, record.number) {
            self.discard(id);
            return false;
        }
        self.matcher.forget(id);
        self.records[id].claimed = true;
        if request {
            self.records[id].state = State::Claiming;
            self.peers.at(peer).replies.push(&mut self.records, id);
            self.mark_busy(peer);
        }
        true
    }

    /// Turns a [claimed](Self::claim) message into a receive into `buffer`, under the same id.
    pub fn receive_claimed(&mut self, id: Id, buffer: B) {
        let record = &mut self.records[id];
        if !(record.claimed && matches!(record.data, Data::Unexpected(_))) {
            crate::broken();
        }
        let (peer, state) = (record.peer.into(), record.state);
        piece::hand_over(&mut record.data, record.cursor, buffer);
        if matches!(state, State::Done(_)) {
            return;
        }
        let charge = record.charge;
        self.release_budget(peer, charge);
        match state {
            State::UnexpectedEager => self.end(id, Ending::Delivered),
            State::Claiming | State::UnexpectedRequest => {
                if state == State::Claiming {
                    self.peers.at(peer).replies.remove(&mut self.records, id);
                }
                self.queue_clear_to_send(peer, id);
                // A rank that has sent since it last received may be about to again. If it copied
                // first, its peer would have nothing to copy meanwhile.
                let takes_turns =
                    B::LENDABLE && self.pulled == 0 && self.last_rendezvous != Id::NONE;
                if !(takes_turns && self.peer(peer).pulls.first().is_some()) {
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

    /// Handles what `peer` has sent, stopping early once `until` has ended. True if there was any.
    #[inline(always)]
    pub(super) fn drain(&mut self, peer: usize, until: Id) -> bool {
        self.transport.may_have_frame(peer) && self.drain_frames(peer, until)
    }

    #[inline(never)]
    fn drain_frames(&mut self, peer: usize, until: Id) -> bool {
        let mut handled = 0;
        // A burst ends whenever this rank catches up with the sender, which is no reason to
        // leave the fast path.
        while B::FAST_PATHS
            && let (taken @ 1.., ended) = self.drain_whole(peer, until)
        {
            handled += taken;
            let is_enough = ended || handled >= self.transport.fabric().layout().ring_slots;
            if is_enough || !self.transport.may_have_frame(peer) {
                return true;
            }
        }
        self.drain_any(peer, until) || handled > 0
    }

    #[inline(never)]
    fn drain_any(&mut self, peer: usize, until: Id) -> bool {
        let mut handled = 0;
        while handled < self.transport.fabric().layout().ring_slots {
            match self.take_frame(peer) {
                Ok(None) => break,
                Ok(Some(finished)) => {
                    handled += 1;
                    // In an exchange the two directions take turns. A later pump meets any error again.
                    if B::LENDABLE {
                        _ = self.send_stream(peer);
                    }
                    if finished != Id::NONE {
                        self.end(finished, Ending::Delivered);
                        if finished == until {
                            break;
                        }
                    }
                }
                Err(error) => {
                    self.fail(peer, error);
                    return true;
                }
            }
        }
        if handled > 0 {
            // Any earlier, and the polling peer would have the line back before the answer.
            self.transport.prefetch_answer(peer);
            self.transport.acknowledge(peer);
        }
        handled > 0
    }

    #[inline(always)]
    fn take_frame(&mut self, peer: usize) -> Result<Option<Id>> {
        let mut frame = Frame::BLANK;
        match self.transport.read_slot(peer, &mut frame) {
            Polled::Nothing => return Ok(None),
            Polled::Frame => {}
            Polled::Break => return Err(self.transport.why_broken(peer)),
        }
        self.transport
            .prefetch_data(frame.fragment_offset, frame.fragment_length);
        let handled = match Whole::read(&frame.head) {
            Some(Whole { envelope }) if frame.head.kind == Whole::KIND => {
                let payload = Payload::after::<Whole>(&frame);
                self.on_eager(peer, envelope, payload.length(), payload)
            }
            _ => self.on_other(peer, &frame),
        };
        match handled {
            Ok(finished) => {
                self.transport.advance(peer)?;
                // A sender that waits for fragments must not wait until its whole stream is read.
                if B::FAST_PATHS && frame.fragment_length > 0 {
                    self.transport.acknowledge(peer);
                }
                Ok(Some(finished))
            }
            Err(Refusal::Invalid) => Err(self.transport.corrupt_peer_error(peer)),
            Err(Refusal::NoStorage) => {
                self.stalled = true;
                Ok(None)
            }
        }
    }

    #[inline(never)]
    fn on_other(&mut self, peer: usize, frame: &Frame) -> Handled {
        fn fields<W: Wire>(frame: &Frame) -> core::result::Result<W, Refusal> {
            W::read(&frame.head).ok_or(Refusal::Invalid)
        }
        let valid = match frame.head.kind {
            First::KIND => {
                return self.on_first(peer, fields(frame)?, Payload::after::<First>(frame));
            }
            Piece::KIND => {
                return self.on_piece(peer, fields(frame)?, Payload::after::<Piece>(frame));
            }
            RequestToSend::KIND => {
                let payload = Payload::after::<RequestToSend>(frame);
                return self.on_request_to_send(peer, fields(frame)?, payload);
            }
            Abort::KIND => self.on_abort(peer, fields(frame)?),
            Claimed::KIND => self.on_claimed(peer, Id(fields::<Claimed>(frame)?.send)),
            ClearToSend::KIND => self.on_clear_to_send(peer, fields(frame)?),
            ClearToStream::KIND if B::LENDABLE => self.on_clear_to_stream(peer, fields(frame)?),
            Finish::KIND if B::LENDABLE => self.on_finish(peer, fields(frame)?),
            _ => None,
        };
        valid.map(|()| Id::NONE).ok_or(Refusal::Invalid)
    }

    fn on_first(&mut self, peer: usize, first: First, payload: Payload<'_>) -> Handled {
        let (length, ours) = (first.length as usize, self.settings.eager_budget);
        let budget = ours.max(self.transport.at(peer).eager_budget) as usize;
        if payload.length() > length || length > budget || self.peer(peer).arriving != Id::NONE {
            return Err(Refusal::Invalid);
        }
        self.on_eager(peer, first.envelope, length, payload)
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn on_eager(
        &mut self,
        peer: usize,
        envelope: Envelope,
        length: usize,
        payload: Payload<'_>,
    ) -> Handled {
        let charge = length as u32 + OVERHEAD;
        let id = match self.find_receive(peer, &envelope) {
            Some(id) => {
                self.matcher.forget(id);
                self.release_budget(peer, charge);
                id
            }
            None => self.keep_unexpected(peer, &envelope, length, charge)?,
        };
        let record = &mut self.records[id];
        (record.state, record.peer, record.envelope) = (State::Receiving, peer as u16, envelope);
        (record.length, record.end, record.cursor) = (length, length, payload.length());
        payload.deliver(self.transport.fabric(), &mut record.data, 0);
        if record.cursor < length {
            self.peer(peer).arriving = id;
            return Ok(Id::NONE);
        }
        Ok(self.all_arrived(id))
    }

    #[inline]
    fn find_receive(&mut self, peer: usize, envelope: &Envelope) -> Option<Id> {
        let found = self.matcher.find_receive(peer, envelope);
        found.filter(|&id| self.records[id].state == State::Posted)
    }

    #[inline]
    fn all_arrived(&mut self, id: Id) -> Id {
        let record = &mut self.records[id];
        if matches!(record.data, Data::Unexpected(_)) {
            record.state = State::UnexpectedEager;
            return Id::NONE;
        }
        id
    }

    /// Makes a record, with room for `length` bytes, for a message that has no receive.
    #[inline(never)]
    fn keep_unexpected(
        &mut self,
        peer: usize,
        envelope: &Envelope,
        length: usize,
        charge: u32,
    ) -> Handled {
        let data = Data::Unexpected(List::new(self.records.store()));
        let inserted = self.records.insert(State::Receiving, peer as u16, data);
        let id = inserted.map_err(|_| Refusal::NoStorage)?;
        let record = &mut self.records[id];
        record.charge = charge;
        if let Data::Unexpected(bytes) = &mut record.data
            && bytes.reserve(length).is_ok()
            && self.matcher.keep_unexpected(id, peer, envelope).is_ok()
        {
            return Ok(id);
        }
        self.records.remove(id);
        Err(Refusal::NoStorage)
    }

    /// The receive that a piece or an abort is for.
    fn receiving(&mut self, peer: usize, named: Id) -> Option<Id> {
        use State::{Finishing, Pulling, Receiving, ReceivingLent};
        let arriving = self.peer(peer).arriving;
        let id = if named == Id::NONE { arriving } else { named };
        let record = self.records.named_by(peer, id)?;
        let takes_pieces = matches!(
            record.state,
            Receiving | Pulling | Finishing | ReceivingLent
        );
        (takes_pieces && record.cursor < record.end).then_some(id)
    }

    fn on_piece(&mut self, peer: usize, piece: Piece, mut payload: Payload<'_>) -> Handled {
        payload.is_far = B::LENDABLE && self.transport.at(peer).proximity.is_far();
        let id = self.receiving(peer, Id(piece.receive));
        let id = id.ok_or(Refusal::Invalid)?;
        let record = &mut self.records[id];
        if payload.length() > record.end - record.cursor {
            return Err(Refusal::Invalid);
        }
        payload.exceeds_cache = B::LENDABLE && exceeds_cache(record.length);
        payload.deliver(self.transport.fabric(), &mut record.data, record.cursor);
        record.cursor += payload.length();
        if B::LENDABLE && record.state == State::ReceivingLent {
            self.note_lent_piece(peer, id);
        }
        let record = &self.records[id];
        if record.cursor < record.end || record.state != State::Receiving {
            return Ok(Id::NONE);
        }
        self.stop_arriving(peer, id);
        Ok(self.all_arrived(id))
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
            self.leave_stream(peer, id);
        }
        (self.records[id].state == State::Receiving).then_some(())?;
        self.stop_arriving(peer, id);
        let record = &self.records[id];
        match record.data {
            Data::Unexpected(_) if !record.claimed => self.discard(id),
            Data::Unexpected(_) => {
                self.release_budget(peer, record.charge);
                self.end(id, Ending::Aborted);
            }
            _ => self.end(id, Ending::Aborted),
        }
        Some(())
    }

    fn on_request_to_send(
        &mut self,
        peer: usize,
        request: RequestToSend,
        payload: Payload<'_>,
    ) -> Handled {
        let (envelope, lead) = (request.envelope, payload.length());
        let (send, cancel_word) = (request.send, request.cancel_word);
        let length = usize::try_from(request.length).unwrap_or(usize::MAX);
        if lead > length {
            return Err(Refusal::Invalid);
        }
        let charge = if lead > 0 { lead as u32 + OVERHEAD } else { 0 };
        let posted = self.find_receive(peer, &envelope);
        let id = if let Some(id) = posted {
            self.release_budget(peer, charge);
            if !self.transport.claim(peer, send, cancel_word) {
                return Ok(Id::NONE);
            }
            self.matcher.forget(id);
            id
        } else {
            self.sweep_cancelled(peer);
            self.keep_unexpected(peer, &envelope, lead, charge)?
        };
        let record = &mut self.records[id];
        (record.state, record.peer, record.envelope) =
            (State::UnexpectedRequest, peer as u16, envelope);
        (record.length, record.cursor, record.address) = (length, lead, request.address);
        (record.remote, record.number) = (send, cancel_word);
        if posted.is_some() {
            self.queue_clear_to_send(peer, id);
            // Then the sender fills the next fragment while this rank empties the first.
            let is_first = B::LENDABLE && self.peer(peer).pulls.first() == Some(id);
            if is_first && self.transport.check_room(peer).is_ok() {
                self.try_stream(peer, id);
            }
        }
        payload.deliver(self.transport.fabric(), &mut self.records[id].data, 0);
        Ok(Id::NONE)
    }

    /// Chooses how the rest of a matched request is to come.
    fn queue_clear_to_send(&mut self, peer: usize, id: Id) {
        let record = &mut self.records[id];
        let room = record.buffer().map_or(0, B::length);
        let wanted = record.length.min(room).max(record.cursor);
        (record.state, record.end, record.copy_end) = (State::Clearing, wanted, wanted);
        let copies = B::LENDABLE && self.plan_single_copy(peer, id);
        let state = self.peers.at(peer);
        let queue = match copies {
            true => &mut state.pulls,
            false => &mut state.replies,
        };
        queue.push(&mut self.records, id);
        self.mark_busy(peer);
    }

    /// Answers the first request that is waiting for it.
    #[inline]
    pub(super) fn send_reply(&mut self, peer: usize) -> Result<bool> {
        let Some(id) = self.peer(peer).replies.first() else {
            return Ok(false);
        };
        self.transport.check_room(peer)?;
        self.peers.at(peer).replies.remove(&mut self.records, id);
        let record = &mut self.records[id];
        if record.state == State::Claiming {
            record.state = State::UnexpectedRequest;
            let send = record.remote;
            self.transport.push(peer, &Claimed { send }.head(), None);
        } else {
            self.send_clear_to_send(peer, id, 0);
            self.await_pieces(id);
        }
        Ok(true)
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
        self.transport.push(peer, &clear.head(), None);
    }

    pub(super) fn await_pieces(&mut self, id: Id) {
        let record = &mut self.records[id];
        record.state = State::Receiving;
        if record.cursor == record.end {
            self.end(id, Ending::Delivered);
        }
    }
}
