//! Sends and receives whose memory is borrowed, for the crate's own algorithms.
//!
//! Each gives a [`Transfer`], which keeps the borrow and ends the operation when it is dropped. So
//! it must not be leaked, and no program is given one.

use super::{Claimed, Engine, Filter, Label, Mode, Received, Transfer};
use crate::Result;
use crate::buffer::{Buffer, BufferMut};

impl Engine {
    /// [`isend`](Self::isend) from borrowed memory.
    #[inline(always)]
    pub(crate) fn send<'a>(
        &'a self,
        to: Label,
        buffer: Buffer<'a>,
        mode: Mode,
    ) -> Result<Transfer<'a>> {
        // SAFETY: the transfer keeps the borrow, and ends the send when it is dropped.
        let buffer = unsafe { buffer.unbound() };
        Ok(self.transfer(self.isend(to, buffer, mode)?))
    }

    /// [`irecv`](Self::irecv) into borrowed memory.
    #[inline(always)]
    pub(crate) fn receive<'a>(
        &'a self,
        from: Filter,
        buffer: BufferMut<'a>,
    ) -> Result<Transfer<'a>> {
        // SAFETY: the transfer keeps the borrow, and ends the receive when it is dropped.
        let buffer = unsafe { buffer.unbound() };
        Ok(self.transfer(self.irecv(from, buffer)?))
    }

    /// A blocking send, past the fast path that its caller may have. A board links it once.
    #[cfg_attr(feature = "shm", inline(always))]
    #[cfg_attr(not(feature = "shm"), inline(never))]
    pub(crate) fn send_and_wait(&self, to: Label, buffer: Buffer<'_>, mode: Mode) -> Result<()> {
        self.send(to, buffer, mode)?.wait().map(drop)
    }

    /// A blocking receive, likewise. A board's fast path is here, and not in each caller.
    #[cfg_attr(feature = "shm", inline(always))]
    #[cfg_attr(not(feature = "shm"), inline(never))]
    pub(crate) fn receive_and_wait(&self, from: Filter, buffer: BufferMut<'_>) -> Result<Received> {
        if super::HAS_BASIC_FAST_PATHS
            && !super::HAS_FAST_PATHS
            && let Some(room) = buffer.contiguous()
            && let Some(received) = self.try_receive(from, room)
        {
            return Ok(received);
        }
        self.receive(from, buffer)?.wait()
    }

    /// Starts to receive a claimed message.
    pub fn receive_claimed<'a>(&'a self, message: Claimed, buffer: BufferMut<'a>) -> Transfer<'a> {
        // SAFETY: the transfer keeps the borrow, and ends the receive when it is dropped.
        let buffer = unsafe { buffer.unbound() };
        self.transfer(self.tap_claimed(message, |message| match self.observer() {
            Some(observer) => observer.receive_claimed(self, message, buffer),
            None => self.receive_claimed_unobserved(message, buffer),
        }))
    }
}
