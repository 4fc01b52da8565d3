//! Sends, receives and probes between world ranks, and the requests that name them.

use core::pin::Pin;
use core::task::{self, Poll};

pub use ht_core::internal::Mode;
use ht_core::internal::{Id, Message};

use super::matching::{self, Key};
use super::{Awaited, Buffer, Engine, State};
use crate::comm::Context;
use crate::{Error, ErrorClass, Result};

/// An operation under way. It must go back to its engine, to be finished, detached or abandoned.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub struct Request(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Ended,
    Transfer(Id),
    Task(u32),
    /// The observer keeps it under this number, and the state never sees it.
    #[cfg(feature = "host")]
    Observed(u32),
}

impl Request {
    /// An operation that ended as it began.
    pub const ENDED: Self = Self(Kind::Ended);

    /// A second name for the same operation. Only one of the two may go back to the engine.
    #[inline]
    pub(crate) const fn alias(&self) -> Self {
        Self(self.0)
    }

    #[cfg(feature = "host")]
    pub(super) const fn transfer(id: Id) -> Self {
        Self(Kind::Transfer(id))
    }

    pub(super) const fn task(id: u32) -> Self {
        Self(Kind::Task(id))
    }

    #[cfg(feature = "host")]
    pub(super) const fn observed(serial: u32) -> Self {
        Self(Kind::Observed(serial))
    }

    #[inline]
    pub(super) const fn id(&self) -> Option<Id> {
        match self.0 {
            Kind::Transfer(id) => Some(id),
            _ => None,
        }
    }
}

/// How an operation ended, or what a probe found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Received {
    /// The other world rank, if there was one.
    pub peer: Option<usize>,
    /// The message's tag.
    pub tag: u32,
    /// The bytes that the buffer took.
    pub length: usize,
    /// The bytes that were sent, which is more if the buffer was too small.
    pub sent_length: usize,
    /// The operation was cancelled, and moved nothing.
    pub cancelled: bool,
}

impl Received {
    /// The end of an operation that had no message.
    pub const NOTHING: Self = Self {
        peer: None,
        tag: 0,
        length: 0,
        sent_length: 0,
        cancelled: false,
    };

    #[inline]
    pub(super) fn of(message: Message, room: usize) -> Self {
        let Message {
            peer,
            envelope,
            length,
            ..
        } = message;
        Self {
            peer: Some(peer),
            tag: matching::tag_of(envelope),
            length: length.min(room),
            sent_length: length,
            cancelled: false,
        }
    }

    /// Fails if the message was truncated.
    #[inline]
    pub fn whole(self) -> Result<Self> {
        whole(Ok(self))
    }

    #[cold]
    fn truncation(self) -> Error {
        let error = Error::argument(
            ErrorClass::Truncate,
            "bytes in the message",
            self.sent_length,
        );
        self.peer.map_or(error, |peer| error.with_peer(peer))
    }
}

/// Counts truncation as a failure.
#[cfg_attr(feature = "host", inline(always))]
pub(super) fn whole(outcome: Result<Received>) -> Result<Received> {
    match outcome {
        Ok(received) if received.length != received.sent_length => Err(received.truncation()),
        _ => outcome,
    }
}

/// A message that a matched probe has taken, for [`Engine::receive_claimed`].
#[derive(Debug)]
#[must_use]
pub struct Claimed(pub(super) Id);

pub(super) const NOT_ENDED: Error = Error::new(ErrorClass::Pending, "the request has not ended");

impl State {
    /// The oldest held message that matches, and that its sender has not cancelled.
    #[cfg_attr(feature = "host", inline)]
    fn find_held(&mut self, key: Key, claim: bool) -> Option<Id> {
        let first = self.messenger.matcher().find_held(key)?;
        self.first_standing(first, key, claim)
    }

    #[inline(never)]
    fn first_standing(&mut self, mut id: Id, key: Key, claim: bool) -> Option<Id> {
        while !if claim {
            self.messenger.claim(id)
        } else {
            self.messenger.still_stands(id)
        } {
            id = self.messenger.matcher().find_held(key)?;
        }
        Some(id)
    }

    /// What an unfinished send or receive waits for.
    #[cold]
    fn awaited_by(&mut self, id: Id) -> Awaited {
        let Message {
            peer,
            envelope: ht_core::internal::Envelope([low, high, tag]),
            ..
        } = self.messenger.message(id);
        let context = Context::from_halves([low, high]);
        match self.messenger.matcher().wanted_by(id) {
            Some((context, tag)) => Awaited::Message(self.messenger.peer_of(id), tag, context),
            None if self.messenger.is_sending(id) => Awaited::Receiver(peer, tag, context),
            None => Awaited::Message(Some(peer), Some(tag), context),
        }
    }

    #[cfg_attr(feature = "host", inline)]
    fn outcome(&self, request: &Request) -> Result<Received> {
        let mut received = Received::NOTHING;
        match request.0 {
            Kind::Ended => {}
            #[cfg(feature = "host")]
            Kind::Observed(_) => return Err(NOT_ENDED),
            Kind::Task(id) => self.tasks.outcome(id).ok_or(NOT_ENDED)??,
            Kind::Transfer(id) => match self.messenger.outcome(id) {
                Ok(Some(message)) => {
                    let room = self.messenger.buffer(id).map_or(0, Buffer::len);
                    received = Received::of(message, room);
                }
                Ok(None) => received.cancelled = true,
                Err(ht_core::Error::Busy) => return Err(NOT_ENDED),
                Err(error) => return Err(error.into()),
            },
        }
        Ok(received)
    }

    #[inline]
    fn release(&mut self, request: Request) {
        match request.0 {
            Kind::Ended => {}
            #[cfg(feature = "host")]
            Kind::Observed(_) => {}
            Kind::Transfer(id) => self.messenger.release(id),
            Kind::Task(id) => self.tasks.release(id),
        }
    }
}

impl Engine {
    /// Starts a send. The tag has at most 31 bits.
    #[inline(always)]
    pub fn isend(
        &self,
        peer: usize,
        context: Context,
        tag: u32,
        buffer: Buffer,
        mode: Mode,
    ) -> Result<Request> {
        #[cfg(feature = "host")]
        if let (Mode::Standard | Mode::Awaited, Some(run), Some(short)) = (mode, buffer.as_run(), self.short())
            // SAFETY: the buffer's maker has promised that.
            && unsafe { short.send(peer, context, tag, run) }
        {
            return Ok(Request::ENDED);
        } else if let Some(observed) = self.observed() {
            return observed.send((peer, context, tag), buffer, None, mode);
        }
        self.isend_unobserved(peer, context, tag, buffer, mode)
    }

    #[inline(never)]
    pub(super) fn isend_unobserved(
        &self,
        peer: usize,
        context: Context,
        tag: u32,
        buffer: Buffer,
        mode: Mode,
    ) -> Result<Request> {
        let envelope = matching::envelope(context, tag);
        let at_once = |state: &mut State| {
            state.messenger.send_at_once(peer, envelope, &buffer)
                || state
                    .messenger
                    .send_in_one_fragment(peer, envelope, &buffer)
        };
        if mode != Mode::Synchronous && self.with(at_once) {
            return Ok(Request::ENDED);
        }
        let id = self.change(|state| state.messenger.send(peer, envelope, buffer, mode))?;
        Ok(Request(Kind::Transfer(id)))
    }

    /// Receives a message that has come, or that comes in a moment. `None` if nothing was done,
    /// and it takes an [`irecv`](Self::irecv).
    #[inline(always)]
    pub fn receive_now(
        &self,
        _peer: Option<usize>,
        _context: Context,
        _tag: Option<u32>,
        _buffer: &Buffer,
    ) -> Option<Received> {
        #[cfg(feature = "host")]
        // SAFETY: the buffer's maker has promised that it can be written.
        return unsafe { (self.short()?).receive(_peer, _context, _tag, _buffer.as_run()?) };
        #[cfg(not(feature = "host"))]
        None
    }

    /// Starts a receive. `None` matches any peer, or any tag.
    #[inline(always)]
    pub fn irecv(
        &self,
        peer: Option<usize>,
        context: Context,
        tag: Option<u32>,
        buffer: Buffer,
    ) -> Result<Request> {
        #[cfg(feature = "host")]
        if let (Some(run), Some(short)) = (buffer.as_run(), self.short())
            // SAFETY: the buffer's maker has promised that.
            && let Some(request) = unsafe { short.post(peer, context, tag, run) }
        {
            return Ok(request);
        } else if let Some(observed) = self.observed() {
            return observed.receive((peer, context, tag), buffer);
        }
        self.irecv_unobserved(peer, context, tag, buffer)
    }

    #[inline(never)]
    pub(super) fn irecv_unobserved(
        &self,
        peer: Option<usize>,
        context: Context,
        tag: Option<u32>,
        buffer: Buffer,
    ) -> Result<Request> {
        let key = Key::new(peer, context, tag);
        let (id, was_held) = self.with(|state| -> ht_core::Result<_> {
            if let Some(id) = state.find_held(key, true) {
                state.messenger.accept(id, buffer);
                return Ok((id, true));
            }
            let id = state.messenger.receive(peer, buffer)?;
            state
                .messenger
                .matcher()
                .post(id, key)
                .inspect_err(|_| _ = state.messenger.give_up(id))?;
            Ok((id, false))
        })?;
        if was_held {
            self.wake();
        }
        Ok(Request(Kind::Transfer(id)))
    }

    /// The message that a receive would get now. It makes no progress.
    pub fn probe(
        &self,
        peer: Option<usize>,
        context: Context,
        tag: Option<u32>,
    ) -> Result<Option<Received>> {
        Ok(self
            .look(peer, context, tag, false)?
            .map(|(_, found)| found))
    }

    /// Like [`probe`](Self::probe), and no other receive can get the message.
    pub fn claim(
        &self,
        peer: Option<usize>,
        context: Context,
        tag: Option<u32>,
    ) -> Result<Option<(Claimed, Received)>> {
        let found = self.look(peer, context, tag, true)?;
        if found.is_some() {
            // The sender may be waiting to hear of it.
            self.wake();
            self.progress();
        }
        Ok(found.map(|(id, found)| (Claimed(id), found)))
    }

    fn look(
        &self,
        peer: Option<usize>,
        context: Context,
        tag: Option<u32>,
        claim: bool,
    ) -> Result<Option<(Id, Received)>> {
        let found = self.with(
            |state| match state.find_held(Key::new(peer, context, tag), claim) {
                Some(id) => Ok(Some((
                    id,
                    Received::of(state.messenger.message(id), usize::MAX),
                ))),
                None => {
                    state.lacks(|_| Awaited::Message(peer, tag, context));
                    peer.map_or(Ok(()), |peer| state.messenger.check_link(peer))?;
                    Ok(None)
                }
            },
        );
        #[cfg(feature = "host")]
        if let (Some(observed), Ok(Some((id, found)))) = (self.observed(), found) {
            return Ok(Some((
                id,
                observed.probed(context, found, claim.then_some(id)),
            )));
        }
        found
    }

    /// Starts to receive a claimed message.
    pub fn receive_claimed(&self, message: Claimed, buffer: Buffer) -> Request {
        #[cfg(feature = "host")]
        if let Some(observed) = self.observed() {
            return observed.receive_claimed(message, buffer);
        }
        self.receive_claimed_unobserved(message, buffer)
    }

    #[inline]
    pub(super) fn receive_claimed_unobserved(&self, message: Claimed, buffer: Buffer) -> Request {
        self.change(|state| state.messenger.accept(message.0, buffer));
        Request(Kind::Transfer(message.0))
    }

    /// Whether `request` has ended. It makes no progress.
    #[cfg_attr(feature = "host", inline(always))]
    pub fn is_done(&self, request: &Request) -> bool {
        match request.0 {
            Kind::Ended => true,
            Kind::Transfer(id) => self.with(|state| {
                let done = state.messenger.is_done(id);
                if !done {
                    state.lacks(|state| state.awaited_by(id));
                }
                done
            }),
            Kind::Task(id) => self.with(|state| state.tasks.outcome(id).is_some()),
            #[cfg(feature = "host")]
            Kind::Observed(serial) => self.observing().is_done(serial),
        }
    }

    /// How `request` ended, if it has.
    pub fn outcome(&self, request: &Request) -> Option<Result<Received>> {
        #[cfg(feature = "host")]
        if let Kind::Observed(serial) = request.0 {
            return self.observing().outcome(serial);
        }
        self.is_done(request)
            .then(|| self.with(|state| state.outcome(request)))
    }

    /// Frees a request that [is done](Self::is_done), and says how it ended.
    #[cfg_attr(feature = "host", inline)]
    pub fn finish(&self, request: Request) -> Result<Received> {
        whole(self.finish_lenient(request))
    }

    /// Finishes a send or receive if it has ended well, which is the common case and needs no
    /// room for an error. After `Some` the request is void.
    #[inline(always)]
    pub fn finish_if_whole(&self, request: &Request) -> Option<Received> {
        let id = request.id()?;
        let message = self.with(
            #[inline(always)]
            |state| state.messenger.release_if_whole(id),
        )?;
        Some(Received::of(message, usize::MAX))
    }

    /// Like [`finish`](Self::finish), but truncation is no error.
    #[cfg_attr(feature = "host", inline)]
    pub fn finish_lenient(&self, request: Request) -> Result<Received> {
        if request == Request::ENDED {
            return Ok(Received::NOTHING);
        }
        #[cfg(feature = "host")]
        if let Kind::Observed(serial) = request.0 {
            return self.observing().finish(serial);
        }
        self.with(|state| {
            let outcome = state.outcome(&request);
            state.release(request);
            outcome
        })
    }

    /// Cancels a send or receive unless it has been matched. It must still be finished.
    pub fn cancel(&self, request: &Request) {
        #[cfg(feature = "host")]
        if let Kind::Observed(serial) = request.0 {
            return self.observing().cancel(serial);
        }
        if let Some(id) = request.id() {
            self.change(|state| state.messenger.cancel(id));
        }
    }

    /// Lets an operation run on by itself; finalizing waits for it.
    pub fn detach(&self, request: Request) {
        #[cfg(feature = "host")]
        if let Kind::Observed(serial) = request.0 {
            return self.observing().detach(serial);
        }
        self.with(|state| state.release(request));
    }

    /// Makes sure that an operation never touches its memory again, and returns its result if
    /// it had ended well. It waits, whatever the timeout, for a peer that has the buffer's
    /// address, and for a task to end.
    #[cold]
    pub fn abandon(&self, request: Request) -> Option<Received> {
        #[cfg(feature = "host")]
        if let Kind::Observed(serial) = request.0 {
            return self.observing().abandon(serial);
        }
        if self.is_done(&request) {
            return self.finish_lenient(request).ok();
        }
        let let_go = || match request.id() {
            Some(id) => self.with(|state| state.messenger.give_up(id)),
            None => self.is_done(&request),
        };
        while self.wait_until(|| let_go().then_some(())).is_err() {}
        self.wake();
        if request.id().is_some() {
            None
        } else {
            self.finish_lenient(request).ok()
        }
    }

    /// `request` as a future for tasks and [`block_on`](Self::block_on).
    #[inline]
    pub fn transfer(&self, request: Request) -> Transfer<'_> {
        Transfer {
            engine: self,
            request,
        }
    }
}

/// A request that ends as a future, and is abandoned if dropped. It relies on being polled after
/// each progress.
#[must_use]
pub struct Transfer<'e> {
    engine: &'e Engine,
    request: Request,
}

impl Future for Transfer<'_> {
    type Output = Result<Received>;

    #[cfg_attr(feature = "host", inline)]
    fn poll(mut self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<Self::Output> {
        if !self.engine.is_done(&self.request) {
            return Poll::Pending;
        }
        Poll::Ready(
            self.engine
                .finish(core::mem::replace(&mut self.request, Request::ENDED)),
        )
    }
}

impl Drop for Transfer<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.request != Request::ENDED {
            self.engine
                .abandon(core::mem::replace(&mut self.request, Request::ENDED));
        }
    }
}
