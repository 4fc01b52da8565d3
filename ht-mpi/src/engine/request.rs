//! The names of operations under way, and the ways in which they end.

use core::cell::Cell;
use core::mem::{ManuallyDrop, replace};
use core::pin::Pin;
use core::task::{self, Poll};

use ht_core::internal::{Ending, Id};

use super::received::whole;
use super::{Awaited, Engine, Received, Serial, State, matching};

use crate::error::Cause;
use crate::group::Peer;
use crate::{Error, ErrorClass, Result};

/// An operation under way. It must go back to its engine, to be finished, detached or abandoned.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub struct RequestId(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Ended,
    Transfer(Id),
    Task(u32),
    /// The observer keeps it under this number, and the state never sees it.
    #[cfg_attr(not(feature = "observers"), expect(dead_code))]
    Observed(Serial),
}

impl RequestId {
    /// An operation that ended as it began.
    pub const ENDED: Self = Self(Kind::Ended);

    /// A second name for the same operation. Only one of the two may go back to the engine.
    #[inline]
    pub(crate) const fn alias(&self) -> Self {
        Self(self.0)
    }

    #[inline]
    pub(super) const fn transfer(id: Id) -> Self {
        Self(Kind::Transfer(id))
    }

    pub(super) const fn task(id: u32) -> Self {
        Self(Kind::Task(id))
    }

    #[cfg(feature = "observers")]
    pub(crate) const fn observed(serial: Serial) -> Self {
        Self(Kind::Observed(serial))
    }

    /// No other request under way has this number, unless both ended as they began.
    #[cfg(feature = "observers")]
    pub(super) const fn number(&self) -> u64 {
        match self.0 {
            Kind::Ended => 0,
            Kind::Transfer(id) => 1 << 32 | id.0 as u64,
            Kind::Task(id) => 2 << 32 | id as u64,
            Kind::Observed(serial) => 3 << 32 | serial as u64,
        }
    }

    #[cfg(feature = "shm")]
    pub(super) const fn task_id(&self) -> Option<u32> {
        match self.0 {
            Kind::Task(id) => Some(id),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) const fn is_observed(&self) -> bool {
        matches!(self.0, Kind::Observed(_))
    }

    #[inline]
    pub(super) const fn id(&self) -> Option<Id> {
        match self.0 {
            Kind::Transfer(id) => Some(id),
            _ => None,
        }
    }
}

/// A place for a request that one thread may finish while another looks at it.
pub(crate) struct RequestCell(Cell<Option<Kind>>);

impl RequestCell {
    #[inline(always)]
    pub const fn new(request: Option<RequestId>) -> Self {
        Self(Cell::new(match request {
            Some(RequestId(kind)) => Some(kind),
            None => None,
        }))
    }

    /// A second name for what it holds.
    #[inline(always)]
    pub fn get(&self, engine: &Engine) -> Option<RequestId> {
        engine.with(|_| self.0.get().map(RequestId))
    }

    #[inline(always)]
    pub fn set(&self, engine: &Engine, request: Option<RequestId>) {
        engine.with(|_| self.0.set(request.map(|request| request.0)));
    }

    /// [`Engine::try_finish`] of what it holds, which is then void.
    #[inline(always)]
    pub fn try_finish(&self, engine: &Engine) -> Option<Received> {
        engine.has_fast_paths().then_some(())?;
        engine.try_finish(&RequestId(self.0.get()?))
    }

    /// Under one lock with the look, so that the id cannot have passed to another operation.
    pub fn cancel(&self, engine: &Engine) {
        let other = engine.change(|state| {
            let request = RequestId(self.0.get()?);
            request.id().map_or(Some(request), |id| {
                state.messenger.cancel(id);
                None
            })
        });
        other.iter().for_each(|request| engine.cancel(request));
    }
}

pub(super) const NOT_ENDED: Error = Error::of(ErrorClass::Pending, Cause::NotEnded);

impl State {
    /// What an unfinished send or receive waits for.
    #[cold]
    pub(super) fn awaited_by(&mut self, id: Id) -> Awaited {
        let message = self.messenger.message(id);
        let (peer, envelope) = (Peer::of_world_rank(message.peer), message.envelope);
        let (context, tag) = (matching::context_of(envelope), matching::tag_of(envelope));
        match self.messenger.matcher().wanted_by(id) {
            Some((context, tag)) => {
                let source = self.messenger.peer_of(id).map(Peer::of_world_rank);
                Awaited::Message(source, tag, context)
            }
            None if self.messenger.is_sending(id) => Awaited::Receiver(peer, tag, context),
            None => Awaited::Message(Some(peer), Some(tag), context),
        }
    }

    #[cfg_attr(feature = "inlining", inline)]
    fn outcome(&self, request: &RequestId) -> Result<Received> {
        let ending = match request.0 {
            Kind::Ended => Ending::Delivered,
            Kind::Observed(_) => return Err(NOT_ENDED),
            Kind::Task(id) => return (self.tasks.calls().outcome)(&self.tasks, id),
            Kind::Transfer(id) => match self.messenger.outcome(id).ok_or(NOT_ENDED)? {
                (Ending::Delivered, message, room) => return Ok(Received::of(message, room)),
                (Ending::Failed(why), message, _) => {
                    return Err(Error::of_failure(why, message.peer));
                }
                (ending, ..) => ending,
            },
        };
        Ok(Received::empty(ending == Ending::Cancelled))
    }

    #[inline]
    fn release(&mut self, request: RequestId) {
        match request.0 {
            Kind::Ended | Kind::Observed(_) => {}
            Kind::Transfer(id) => self.messenger.release(id),
            Kind::Task(id) => (self.tasks.calls().release)(&mut self.tasks, id),
        }
    }
}

impl Engine {
    /// Whether `request` has ended. It makes no progress.
    #[cfg_attr(feature = "inlining", inline(always))]
    pub fn is_done(&self, request: &RequestId) -> bool {
        match request.0 {
            Kind::Ended => true,
            Kind::Transfer(id) => self.with(|state| {
                let done = state.messenger.is_done(id);
                if !done {
                    state.lacks(|state| state.awaited_by(id));
                }
                done
            }),
            Kind::Task(id) => self.with(|State { tasks, .. }| (tasks.calls().has_ended)(tasks, id)),
            Kind::Observed(serial) => self.observing().is_done(self, serial),
        }
    }

    /// How `request` ended, if it has.
    pub fn outcome(&self, request: &RequestId) -> Option<Result<Received>> {
        if let Kind::Observed(serial) = request.0 {
            return self.observing().outcome(self, serial);
        }
        self.is_done(request)
            .then(|| self.with(|state| state.outcome(request)))
    }

    /// Frees a request that [is done](Self::is_done), and says how it ended.
    #[cfg_attr(feature = "inlining", inline)]
    pub fn finish(&self, request: RequestId) -> Result<Received> {
        whole(self.finish_lenient(request))
    }

    /// Like [`finish`](Self::finish), but truncation is no error.
    #[cfg_attr(feature = "inlining", inline)]
    pub fn finish_lenient(&self, request: RequestId) -> Result<Received> {
        if let Some(received) = self.try_finish(&request) {
            return Ok(received);
        }
        self.tap_finish(
            request,
            #[inline(always)]
            |request| self.take_outcome(request),
        )
    }

    #[inline(always)]
    fn take_outcome(&self, request: RequestId) -> Result<Received> {
        if let Kind::Observed(serial) = request.0 {
            let outcome = self.observing().outcome(self, serial);
            self.detach(request);
            return outcome.unwrap_or(Err(NOT_ENDED));
        }
        self.with(|state| {
            let outcome = state.outcome(&request);
            state.release(request);
            outcome
        })
    }

    /// Cancels a send or receive unless it has been matched. It must still be finished.
    pub fn cancel(&self, request: &RequestId) {
        if let Kind::Observed(serial) = request.0 {
            return self.observing().cancel(self, serial);
        }
        if let Some(id) = request.id() {
            self.change(|state| state.messenger.cancel(id));
        }
    }

    /// Lets an operation run on by itself; finalizing waits for it.
    pub fn detach(&self, request: RequestId) {
        if let Kind::Observed(serial) = request.0 {
            return self.observing().detach(self, serial);
        }
        self.with(|state| state.release(request));
    }

    /// Makes sure that an operation never touches its memory again, and returns its result if
    /// it had ended well. It waits, whatever the timeout, for a peer that has the buffer's
    /// address.
    #[cold]
    pub fn abandon(&self, request: RequestId) -> Option<Received> {
        if let Kind::Observed(serial) = request.0 {
            return self.observing().abandon(self, serial);
        }
        self.with(|state| state.messenger.link_cancelling());
        self.stop(&request)
            .then(|| self.finish_lenient(request).ok())?
    }

    /// [`abandon`](Self::abandon) for a call that has failed, which needs no result. A board whose
    /// program has no other use for cancelling does not link it: the receiver of such a send gets
    /// an error instead.
    #[cold]
    fn give_up(&self, request: RequestId) {
        if let Kind::Observed(serial) = request.0 {
            self.observing().abandon(self, serial);
        } else if self.stop(&request) {
            self.detach(request);
        }
    }

    /// Makes sure that an operation of the engine's own has let go of its memory. True if it is done
    /// and must still be finished; otherwise the request is void.
    #[cold]
    pub(super) fn stop(&self, request: &RequestId) -> bool {
        let id = match request.0 {
            _ if self.is_done(request) => return true,
            Kind::Transfer(id) => id,
            Kind::Task(id) => {
                (self.with(|state| state.tasks.calls()).stop)(self, id);
                return true;
            }
            _ => return true,
        };
        let let_go = || self.with(|state| state.messenger.give_up(id));
        if !let_go() {
            while self.wait_until(|| let_go().then_some(())).is_err() {}
        }
        self.wake();
        false
    }

    /// `request` as a future for tasks and [`block_on`](Self::block_on).
    #[inline]
    pub fn transfer(&self, request: RequestId) -> Transfer<'_> {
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
    request: RequestId,
}

impl<'e> Transfer<'e> {
    /// As [`Engine::wait_lenient`].
    #[inline]
    pub(crate) fn wait(self) -> Result<Received> {
        self.engine.wait_lenient(self.into_request())
    }

    /// As [`Engine::outcome`].
    pub(crate) fn outcome(&self) -> Option<Result<Received>> {
        self.engine.outcome(&self.request)
    }

    #[inline]
    pub(crate) fn request(&self) -> &RequestId {
        &self.request
    }

    /// Lets the operation outlast this. Its memory must be `'static`, or it must be finished at once.
    #[inline(always)]
    pub fn into_request(self) -> RequestId {
        ManuallyDrop::new(self).request.alias()
    }

    /// Whose it is.
    #[inline]
    pub fn engine(&self) -> &'e Engine {
        self.engine
    }
}

impl Future for Transfer<'_> {
    type Output = Result<Received>;

    #[cfg_attr(feature = "inlining", inline)]
    fn poll(mut self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<Self::Output> {
        if !self.engine.is_done(&self.request) {
            return Poll::Pending;
        }
        let request = replace(&mut self.request, RequestId::ENDED);
        Poll::Ready(self.engine.finish(request))
    }
}

impl Drop for Transfer<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.request != RequestId::ENDED {
            let request = replace(&mut self.request, RequestId::ENDED);
            self.engine.give_up(request);
        }
    }
}
