//! The part of a request that does not depend on its buffer's type.

use core::time::Duration;

use super::scope::Ledger;
use super::{Destination, Source, Status, Tag};
use crate::buffer::RawBuffer;
use crate::engine::{self, Claimed, Mode, Received};
use crate::{Comm, Error, ErrorClass, Result};

/// When a send may end (MPI 5.0, section 3.4).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendMode {
    /// Once its buffer is free.
    Standard,
    /// Once a receive has matched it, too.
    Synchronous,
    /// At once, as a copy is sent.
    Buffered,
    /// The receive is known to be posted. It behaves as a standard send.
    Ready,
}

pub(super) enum Plan {
    Send(Destination, u32, SendMode),
    Receive(Source, Tag),
    /// The receive of one claimed message, or of none from the null rank.
    Claimed(Option<Claimed>),
    Spent,
}

/// A send or receive that can be started again and again.
pub struct Operation<'a> {
    pub(super) comm: &'a Comm<'a>,
    /// In a scope, what waits for it if nobody else does.
    ledger: Option<&'a Ledger>,
    plan: Plan,
    buffer: RawBuffer,
    /// While it is active: the engine's request, and its place in the ledger.
    active: Option<(engine::Request, usize)>,
    pub(super) status: Option<Status>,
}

impl<'a> Operation<'a> {
    #[inline]
    pub(super) fn new(
        comm: &'a Comm<'a>,
        ledger: Option<&'a Ledger>,
        plan: Plan,
        buffer: RawBuffer,
    ) -> Self {
        Self {
            comm,
            ledger,
            plan,
            buffer,
            active: None,
            status: None,
        }
    }

    #[inline]
    pub(super) fn is_active(&self) -> bool {
        self.active.is_some()
    }

    /// Whether it is active, and only has to be finished.
    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        self.active
            .as_ref()
            .is_some_and(|(request, _)| self.comm.engine().is_done(request))
    }

    #[cfg_attr(feature = "inlining", inline(always))]
    pub(super) fn start(&mut self) -> Result<()> {
        if self.is_active() {
            return Err(Error::new(
                ErrorClass::Request,
                "the request is already active",
            ));
        }
        if let Some(ledger) = self.ledger {
            ledger.reserve()?;
        }
        let (engine, comm, buffer) = (self.comm.engine(), self.comm.raw(), self.buffer.clone());
        let request = match self.plan {
            Plan::Send(to, tag, SendMode::Buffered) => self
                .comm
                .send_copy(to, tag, &buffer)
                .map(|()| engine::Request::ENDED)?,
            Plan::Send(to, tag, mode) => {
                let mode = if mode == SendMode::Synchronous {
                    Mode::Synchronous
                } else {
                    Mode::Standard
                };
                engine.start_send(comm, to, tag, buffer, mode)?
            }
            Plan::Receive(from, tag) => engine.start_receive(comm, from, tag, buffer)?,
            _ => match core::mem::replace(&mut self.plan, Plan::Spent) {
                Plan::Claimed(Some(message)) => engine.receive_claimed(message, buffer),
                Plan::Claimed(None) => engine::Request::ENDED,
                _ => {
                    return Err(Error::new(
                        ErrorClass::Request,
                        "a matched message can be received only once",
                    ));
                }
            },
        };
        let ledger = self.ledger.filter(|_| request != engine::Request::ENDED);
        let place = ledger.map_or(0, |ledger| ledger.enter(&request));
        self.active = Some((request, place));
        Ok(())
    }

    #[inline]
    fn deactivate(&mut self) -> Option<engine::Request> {
        let (request, place) = self.active.take()?;
        if let Some(ledger) = self.ledger.filter(|_| request != engine::Request::ENDED) {
            ledger.strike(place);
        }
        Some(request)
    }

    /// Finishes it if it is active, in which case it must have ended.
    #[inline]
    pub(super) fn finish(&mut self) -> Result<Status> {
        let Some(request) = self.deactivate() else {
            return Ok(Status::new(self.comm.raw(), Received::NOTHING));
        };
        self.status = None;
        let mut received = self.comm.engine().finish_lenient(request)?;
        if matches!(self.plan, Plan::Send(..)) {
            received = Received {
                cancelled: received.cancelled,
                ..Received::NOTHING
            };
        }
        let status = *self.status.insert(Status::new(self.comm.raw(), received));
        received.whole().map(|_| status)
    }

    /// Finishes it if it has ended well, which is the common case and needs no room for an error.
    #[cfg(feature = "host")]
    #[inline(always)]
    fn finish_if_whole(&mut self) -> Option<Status> {
        let (request, _) = self.active.as_ref()?;
        let received = match self.plan {
            _ if *request == engine::Request::ENDED => Received::NOTHING,
            Plan::Receive(..) => self.comm.engine().short()?.finish(request)?,
            _ => return None,
        };
        let _void = self.deactivate();
        Some(*self.status.insert(Status::new(self.comm.raw(), received)))
    }

    #[inline(always)]
    pub(super) fn wait(&mut self) -> Result<Status> {
        #[cfg(feature = "host")]
        if let Some(status) = self.finish_if_whole() {
            return Ok(status);
        }
        self.wait_for_end()
    }

    fn wait_for_end(&mut self) -> Result<Status> {
        if let Some((request, _)) = &self.active {
            self.comm.engine().wait_done(request)?;
        }
        self.finish()
    }

    pub(super) fn wait_timeout(&mut self, timeout: Duration) -> Result<Option<Status>> {
        let over = || !self.is_active() || self.has_ended();
        let ended = self
            .comm
            .engine()
            .wait_within(timeout, || over().then_some(()))?;
        ended.map(|()| self.finish()).transpose()
    }

    pub(super) fn cancel(&self) {
        if let Some((request, _)) = &self.active {
            self.comm.engine().cancel(request);
        }
    }

    /// Makes sure that the engine no longer has the buffer.
    #[inline]
    pub(super) fn abandon(&mut self) {
        if let Some(request) = self.deactivate() {
            self.comm.engine().abandon(request);
        }
    }

    /// Whether a scope will see to it when it is dropped.
    #[inline]
    pub(super) fn is_scoped(&self) -> bool {
        self.ledger.is_some()
    }
}
