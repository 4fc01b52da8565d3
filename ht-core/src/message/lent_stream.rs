//! A large message that flows through fragments while its sender is in a call, and that its
//! receiver finishes by single copy once the sender is not.
//!
//! The sender claims each piece before it sends it. So a receiver that has had all claimed pieces
//! can stop the stream with one swap, and a sender that has claimed the last one is done.

use super::record::{State, Work};
use super::wire::ClearToStream;
use super::{Buffer, Id, Matcher, Messenger};
use crate::Platform;
use crate::cooperative::{Role, Stream};

/// In place of a time: a piece has come since the receiver last looked.
const FLOWING: u32 = 0;

/// How many nanoseconds a receiver waits for a piece when so many bytes are `left`. A sender may be
/// busy with a few fragments of its own, and a single copy costs more the longer it is.
fn patience(left: usize) -> u32 {
    8_000 + (left / 16).min(32_000) as u32
}

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    fn stream(&self, role: Role, peer: usize) -> Stream<'_> {
        Stream::new(self.transport.claims_word(role, peer))
    }

    /// For the receiver. The ring must have room.
    pub(super) fn ask_for_stream(&mut self, peer: usize, id: Id) {
        let claims = self.stream(Role::Leader, peer).start();
        let record = &mut self.records[id];
        (record.state, record.end) = (State::ReceivingLent, record.copy_end);
        (record.number, record.charge) = (claims, FLOWING);
        let clear = ClearToStream {
            send: record.remote,
            receive: id.0,
            end: record.end as u64,
            claims,
        };
        self.send_head(peer, &clear);
    }

    /// For the receiver, after a piece.
    pub(super) fn note_lent_piece(&mut self, id: Id) {
        let record = &mut self.records[id];
        (record.number, record.charge) = (Stream::after_piece(record.number), FLOWING);
        if record.cursor == record.end {
            self.leave_stream(id);
        }
    }

    /// Makes it an ordinary receive, from which no single copy can follow.
    pub(super) fn leave_stream(&mut self, id: Id) {
        self.records[id].state = State::Receiving;
        self.dequeue(id, Work::Pull);
    }

    /// Stops the stream if no piece has come for a while. True if it did.
    pub(super) fn watch_stream(&mut self, peer: usize, id: Id) -> bool {
        let now = self.transport.fabric().platform().now().subsec_nanos() | 1;
        let record = &mut self.records[id];
        let patience = patience(record.end - record.cursor);
        let idle_since = &mut record.charge;
        if *idle_since == FLOWING {
            *idle_since = now;
        }
        // As the second turns, it merely gives up early.
        now.wrapping_sub(*idle_since) > patience && self.stop_stream(peer, id)
    }

    /// Leaves the rest to a single copy, unless a piece is on its way.
    fn stop_stream(&mut self, peer: usize, id: Id) -> bool {
        let has_stopped = self
            .stream(Role::Leader, peer)
            .stop(self.records[id].number);
        let record = &mut self.records[id];
        record.charge = FLOWING;
        if has_stopped {
            (record.state, record.end) = (State::Clearing, record.cursor);
        }
        has_stopped
    }

    /// Before this rank sleeps: nothing would wake it when its patience ends.
    pub(super) fn stop_streams(&mut self) {
        for index in 0..self.busy.len() {
            let peer = self.busy[index].into();
            if let Some(id) = self.first(peer, Work::Pull)
                && self.records[id].state == State::ReceivingLent
            {
                self.stop_stream(peer, id);
            }
        }
    }

    pub(super) fn on_clear_to_stream(&mut self, peer: usize, clear: ClearToStream) -> Option<()> {
        let id = Id(clear.send);
        self.on_answer(peer, id)?;
        let (record, end) = (&mut self.records[id], usize::try_from(clear.end).ok()?);
        (record.lent && record.cursor < end && end <= record.length).then_some(())?;
        (record.remote, record.end, record.number) = (clear.receive, end, clear.claims);
        record.state = State::StreamingLent;
        self.enqueue(id, Work::Stream);
        Some(())
    }

    /// For the sender: whether it may send the next piece. If not, the receiver will answer again.
    pub(super) fn claim_piece(&mut self, peer: usize, id: Id) -> bool {
        let claimed = self
            .stream(Role::Helper, peer)
            .claim(self.records[id].number);
        match claimed {
            Some(claims) => self.records[id].number = claims,
            None => self.await_new_answer(id),
        }
        claimed.is_some()
    }

    pub(super) fn await_new_answer(&mut self, id: Id) {
        self.records[id].state = State::AwaitingClear;
        self.dequeue(id, Work::Stream);
    }

    /// For a sender that gives up. It claims a piece that it will never send, after which the
    /// receiver cannot stop the stream, and so never reads the buffer.
    pub(super) fn recall_buffer(&mut self, peer: usize, id: Id) {
        if self.claim_piece(peer, id) {
            (self.records[id].state, self.records[id].lent) = (State::Streaming, false);
        }
    }
}
