//! The program's own sends and receives.
//!
//! A checked message is a copy of the data behind a sheet that says what it is. It is always
//! synchronous, and reaches the receive buffer only when the program learns that it has arrived.

use std::format;
use std::string::String;
use std::vec::Vec;

use ht_core::internal::{Buffer as _, Id};
use ht_host::internal::journal::{Event, Message};

use super::buffers::{User, room_for};
use super::requests::{Requests, Work};
use super::{Contents, Observed, SHEET, Sheet, Snapshot, lock};
use crate::Result;
use crate::buffer::RawBuffer;
use crate::engine::{Awaited, Claimed, Mode, Received, Request};
use crate::group::Context;

/// The sender's call, and what it sent.
type Label = (String, Contents);

/// A checked receive's buffer, and where the message goes first.
pub(super) struct Stage {
    buffer: RawBuffer,
    room: Vec<u8>,
}

fn is_internal(context: Context) -> bool {
    context != context.channel(Context::USER)
}

impl Observed<'_> {
    /// Starts a send. If `buffer` is a packed copy, `original` gives its types.
    #[cold]
    pub fn send(
        self,
        (peer, context, tag): (usize, Context, u32),
        buffer: RawBuffer,
        original: Option<&RawBuffer>,
        mode: Mode,
    ) -> Result<Request> {
        if is_internal(context) {
            return self
                .engine
                .isend_unobserved(peer, context, tag, buffer, mode);
        }
        let (user, length) = (
            User::current(Awaited::Receiver(self.engine.peer_at(peer), tag, context)),
            buffer.len(),
        );
        let (sent, mode, snapshot) = if self.checks() {
            self.use_buffer(&buffer, user, false);
            let label = Sheet::of(&(user.call, Contents::of(original.unwrap_or(&buffer))));
            // SAFETY: the buffer is lent until the request is finished or let go of, and is not
            // compared after that. The request keeps the copy until the engine is done with it.
            unsafe {
                let snapshot = Snapshot::take(&label.0, buffer)?;
                let copy = RawBuffer::bytes(snapshot.copy.as_ptr(), snapshot.copy.len());
                (copy, Mode::Synchronous, Some(snapshot))
            }
        } else {
            (buffer, mode, None)
        };
        // Serial numbers are in the order in which the engine sees the operations.
        let mut requests = lock(&self.observer.requests);
        let (serial, at) = (requests.next_serial(), self.now());
        let request = self
            .engine
            .isend_unobserved(peer, context, tag, sent, mode)?;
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
        if request == Request::ENDED {
            return Ok(request);
        }
        Ok(requests.add(serial, request, user, Work::Send(snapshot)))
    }

    #[cold]
    pub(in crate::engine) fn receive(
        self,
        (peer, context, tag): (Option<usize>, Context, Option<u32>),
        buffer: RawBuffer,
    ) -> Result<Request> {
        let start = |buffer| self.engine.irecv_unobserved(peer, context, tag, buffer);
        if is_internal(context) {
            return start(buffer);
        }
        let user = User::current(Awaited::Message(
            peer.map(|peer| self.engine.peer_at(peer)),
            tag,
            context,
        ));
        let room = self.room_for_message(buffer.len())?;
        let mut requests = lock(&self.observer.requests);
        let (buffer, stage) = self.stage(buffer, room, user);
        let request = start(buffer).inspect_err(|_| self.unstage(stage.as_ref()))?;
        let serial = requests.next_serial();
        Ok(requests.add(serial, request, user, Work::Receive(context, stage)))
    }

    /// What a probe has found, as the program is to see it. A matched probe has `claimed` it.
    #[cold]
    pub(in crate::engine) fn probed(
        self,
        context: Context,
        found: Received,
        claimed: Option<Id>,
    ) -> Received {
        if is_internal(context) {
            return found;
        }
        let found = self.without_label(found);
        if let Some(Id(id)) = claimed {
            let user = User::current(Awaited::Message(found.peer, Some(found.tag), context));
            let mut requests = lock(&self.observer.requests);
            let serial = requests.next_serial();
            requests
                .claimed
                .insert(id, (serial, user, context, found.length));
        }
        found
    }

    #[cold]
    pub(in crate::engine) fn receive_claimed(self, message: Claimed, buffer: RawBuffer) -> Request {
        let mut requests = lock(&self.observer.requests);
        let Some((serial, probe, context, length)) = requests.claimed.remove(&message.0.0) else {
            return self.engine.receive_claimed_unobserved(message, buffer);
        };
        let user = User::current(probe.what);
        let room = (self.room_for_message(buffer.len().min(length)))
            .unwrap_or_else(|error| self.report(error, &[]));
        let (buffer, stage) = self.stage(buffer, room, user);
        let request = self.engine.receive_claimed_unobserved(message, buffer);
        requests.add(serial, request, user, Work::Receive(context, stage))
    }

    fn room_for_message(self, length: usize) -> Result<Option<(Vec<u8>, usize)>> {
        let room = || Ok((room_for(SHEET + length)?, SHEET + length));
        self.checks().then(room).transpose()
    }

    /// The buffer for the engine, and the stage that it lies in if the receive is checked.
    fn stage(
        self,
        buffer: RawBuffer,
        room: Option<(Vec<u8>, usize)>,
        user: User,
    ) -> (RawBuffer, Option<Stage>) {
        let Some((mut room, length)) = room else {
            return (buffer, None);
        };
        self.use_buffer(&buffer, user, true);
        // SAFETY: the request keeps the stage until the engine is done with it.
        let staged = unsafe { RawBuffer::bytes(room.as_mut_ptr(), length) };
        (staged, Some(Stage { buffer, room }))
    }

    pub(super) fn unstage(self, stage: Option<&Stage>) {
        if let Some(stage) = stage {
            self.filled(&stage.buffer);
        }
    }

    pub(super) fn without_label(self, received: Received) -> Received {
        let label = if self.checks() { SHEET } else { 0 };
        Received {
            length: received.length.saturating_sub(label),
            sent_length: received.sent_length.saturating_sub(label),
            ..received
        }
    }

    /// A receive has ended with the message that the engine calls `received`.
    pub(super) fn deliver(
        self,
        (serial, user, context): (u32, User, Context),
        stage: Option<&Stage>,
        received: Received,
    ) {
        let Some(peer) = received.peer else {
            return;
        };
        let Received {
            tag,
            length,
            sent_length,
            ..
        } = self.without_label(received);
        self.trace(|| {
            Event::Received(self.message(serial, peer.world_rank(), context, tag, sent_length))
        });
        let Some(Stage { buffer, room }) = stage.filter(|_| received.length >= SHEET) else {
            return;
        };
        // SAFETY: the engine has written the sheet and `length` more bytes, which the buffer has
        // room for. That is lent until the program has been told of the end.
        let label = unsafe {
            buffer.unpack(0, room.as_ptr().add(SHEET), length);
            room.as_ptr().cast::<Sheet>().read()
        };
        let expected = Contents::of_first(sent_length, buffer);
        if let Some((call, sent)) = label.read::<Label>()
            && !sent.matches(&expected)
        {
            let message = self.words(Awaited::Message(Some(peer), Some(tag), context));
            self.report(
                format!(
                    "the types of {} do not match the message {message}",
                    user.call
                ),
                &[
                    format!("rank {peer}  {call}  sends {}", sent.words),
                    format!(
                        "rank {}  {}  receives {}",
                        self.engine.rank(),
                        user.call,
                        expected.words
                    ),
                ],
            );
        }
    }

    fn message(
        self,
        serial: u32,
        peer: usize,
        context: Context,
        tag: u32,
        bytes: usize,
    ) -> Message {
        Message {
            at: self.now(),
            serial,
            peer: peer as u32,
            context: context.bits(),
            tag,
            bytes: bytes as u64,
        }
    }

    /// Reports the first message that a matched probe took and nothing received.
    pub(super) fn check_none_claimed(self, requests: &Requests) {
        if let Some(&(_, probe, ..)) = requests.claimed.values().next() {
            self.report(
                "a message is left at MPI_Finalize",
                &[
                    self.name(probe),
                    "receive it with MPI_Mrecv or MPI_Imrecv".into(),
                ],
            );
        }
    }
}
