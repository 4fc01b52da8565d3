//! The program's own sends and receives.
//!
//! A checked message is a header that gives its types, and then a copy of the data. It is always
//! synchronous, and reaches the receive buffer only when the program learns that it has arrived.

use std::format;
use std::string::String;

use ht_host::internal::journal::{Event, Message};

use super::buffers::Operation;
use super::requests::{Requests, Work};
use super::staged::Staged;
use super::{CheckHeader, Finding, Footprint, Observed, TypeSignature, lock};
use crate::Result;
use crate::buffer::{Buffer, BufferMut, Bytes, BytesMut, Scratch};
use crate::engine::{Awaited, Claimed, Mode, Received, RequestId};
use crate::group::{Context, Peer};

/// What the header holds: the sender's call, and what it sent.
type Sent = (String, TypeSignature);

/// The data in a checked message.
pub(super) fn after_header(message: Bytes<'_>) -> Bytes<'_> {
    message.part(CheckHeader::SIZE, message.len() - CheckHeader::SIZE)
}

fn is_internal(context: Context) -> bool {
    context != context.channel(Context::USER)
}

impl Observed<'_> {
    pub(super) fn send(
        self,
        to @ (peer, context, tag): (Peer, Context, u32),
        buffer: Buffer<'static>,
        original: Option<&Buffer<'_>>,
        mode: Mode,
    ) -> Result<RequestId> {
        let start = |buffer, mode| self.engine.isend_unobserved(to, buffer, mode);
        if is_internal(context) {
            return start(buffer, mode);
        }
        let operation = Operation::current(Awaited::Receiver(peer, tag, context));
        let (length, copy) = (buffer.len(), self.room_for_message(buffer.len())?);
        if let Some(copy) = copy.as_ref().map(Scratch::bytes) {
            self.use_buffer(&Footprint::of(&buffer), operation, false);
            let types = TypeSignature::of(original.unwrap_or(&buffer));
            copy.copy_from(Bytes::of(&CheckHeader::encode(&(operation.call, types))));
            buffer.pack(0, copy.part(CheckHeader::SIZE, length));
        }
        // Serial numbers are in the order in which the engine sees the operations.
        let mut requests = lock(&self.state.requests);
        let (serial, at) = (requests.next_serial(), self.now());
        let mode = match self.looks_for(Finding::Buffering) {
            true => Mode::Synchronous,
            false => mode,
        };
        let staged = match copy {
            Some(copy) => Staged::start(copy, |copy| start(copy.into(), mode))?,
            None => start(buffer.clone(), mode)?.into(),
        };
        self.count(peer, |traffic| {
            traffic.messages += 1;
            traffic.sent += length as u64;
        });
        self.trace(|| {
            Event::Sent(Message {
                at,
                ..self.message(serial, peer, context, tag, length)
            })
        });
        if *staged.request() == RequestId::ENDED {
            return Ok(RequestId::ENDED);
        }
        let work = Work::Send(self.checks().then_some(buffer));
        Ok(requests.add(serial, staged, operation, work))
    }

    pub(super) fn receive(
        self,
        from @ (peer, context, tag): (Option<Peer>, Context, Option<u32>),
        buffer: BufferMut<'static>,
    ) -> Result<RequestId> {
        let start = |buffer| self.engine.irecv_unobserved(from, buffer);
        if is_internal(context) {
            return start(buffer);
        }
        let operation = Operation::current(Awaited::Message(peer, tag, context));
        let room = self.room_for_message(buffer.len())?;
        let mut requests = lock(&self.state.requests);
        let (staged, work) = self.start_receive((operation, context), buffer, room, start)?;
        let serial = requests.next_serial();
        Ok(requests.add(serial, staged, operation, work))
    }

    pub(super) fn probed(
        self,
        context: Context,
        found: Received,
        claimed: Option<&Claimed>,
    ) -> Received {
        if is_internal(context) {
            return found;
        }
        let found = self.without_header(found);
        if let Some(claimed) = claimed {
            let probe = Operation::current(Awaited::Message(found.peer, Some(found.tag), context));
            let mut requests = lock(&self.state.requests);
            let entry = (requests.next_serial(), probe, context, found.length);
            requests.claimed.insert(claimed.number(), entry);
        }
        found
    }

    pub(super) fn receive_claimed(self, message: Claimed, buffer: BufferMut<'static>) -> RequestId {
        let mut requests = lock(&self.state.requests);
        let Some((serial, probe, context, length)) = requests.claimed.remove(&message.number())
        else {
            return self.engine.receive_claimed_unobserved(message, buffer);
        };
        let operation = Operation::current(probe.what);
        let start = |buffer| Ok(self.engine.receive_claimed_unobserved(message, buffer));
        let (staged, work) = (self.room_for_message(buffer.len().min(length)))
            .and_then(|room| self.start_receive((operation, context), buffer, room, start))
            .unwrap_or_else(|error| self.stop(error, &[]));
        requests.add(serial, staged, operation, work)
    }

    /// Memory for a message with `length` bytes of data, if the rank is checked.
    fn room_for_message(self, length: usize) -> Result<Option<Scratch>> {
        let room = || self.allocate(CheckHeader::SIZE + length);
        self.checks().then(room).transpose()
    }

    /// Starts a receive into `room`, or into `buffer` if there is none.
    fn start_receive(
        self,
        (operation, context): (Operation, Context),
        buffer: BufferMut<'static>,
        room: Option<Scratch>,
        start: impl FnOnce(BufferMut<'static>) -> Result<RequestId>,
    ) -> Result<(Staged, Work)> {
        let Some(room) = room else {
            return Ok((start(buffer)?.into(), Work::Receive(context, None)));
        };
        let footprint = Footprint::of(&buffer);
        self.use_buffer(&footprint, operation, true);
        let staged = Staged::start(room, start).inspect_err(|_| self.filled(&footprint))?;
        Ok((staged, Work::Receive(context, Some(buffer))))
    }

    pub(super) fn without_header(self, received: Received) -> Received {
        let header = if self.checks() { CheckHeader::SIZE } else { 0 };
        Received {
            length: received.length.saturating_sub(header),
            sent_length: received.sent_length.saturating_sub(header),
            ..received
        }
    }

    /// Records that a receive has ended. A checked one's message moves to its buffer.
    pub(super) fn deliver(
        self,
        (serial, operation, context): (u32, Operation, Context),
        staged: Option<(&BufferMut<'_>, Bytes<'_>)>,
        received: Received,
    ) {
        let Some(peer) = received.peer else {
            return;
        };
        let seen = self.without_header(received);
        let (tag, length, sent_length) = (seen.tag, seen.length, seen.sent_length);
        self.trace(|| Event::Received(self.message(serial, peer, context, tag, sent_length)));
        let Some((buffer, message)) = staged.filter(|_| received.length >= CheckHeader::SIZE)
        else {
            return;
        };
        let mut header = [0; CheckHeader::SIZE];
        BytesMut::of(&mut header).copy_from(message);
        buffer.unpack(0, after_header(message).part(0, length));
        let expected = TypeSignature::of_first(sent_length, &Footprint::of(buffer));
        if let Some((call, sent)) = CheckHeader::decode::<Sent>(&header)
            && !sent.matches(&expected)
        {
            let what = Awaited::Message(Some(peer), Some(tag), context);
            let (message, ours) = (self.engine.describe(what), operation.call);
            let (peer, me) = (self.engine.rank_in_words(peer), self.own_rank());
            let sends = format!("rank {peer}  {call}  sends {}", sent.description);
            let receives = format!("rank {me}  {ours}  receives {}", expected.description);
            let finding = format!("the types of {ours} do not match the message {message}");
            self.report(Finding::Types, finding, &[sends, receives]);
        }
    }

    fn message(self, serial: u32, peer: Peer, context: Context, tag: u32, bytes: usize) -> Message {
        Message {
            at: self.now(),
            serial,
            peer: peer.world_rank() as u32,
            context: context.bits(),
            tag,
            bytes: bytes as u64,
        }
    }

    /// Reports the first message that a matched probe took and nothing received.
    pub(super) fn check_none_claimed(self, requests: &Requests) {
        if let Some(&(_, probe, ..)) = requests.claimed.values().next() {
            let fix = "receive it with MPI_Mrecv or MPI_Imrecv";
            let details = [self.name(probe), fix.into()];
            self.report(
                Finding::Leftovers,
                "a message is left at MPI_Finalize",
                &details,
            );
        }
    }
}
