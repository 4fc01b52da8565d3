//! Sends and receives whose memory is borrowed, for the crate's own algorithms.
//!
//! Each gives a [`Transfer`], which keeps the borrow and ends the operation when it is dropped. So
//! it must not be leaked, and no program is given one.

use super::{Claimed, Engine, Filter, Label, Mode, Transfer};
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

    /// Starts to receive a claimed message.
    pub fn receive_claimed<'a>(&'a self, message: Claimed, buffer: BufferMut<'a>) -> Transfer<'a> {
        // SAFETY: the transfer keeps the borrow, and ends the receive when it is dropped.
        let buffer = unsafe { buffer.unbound() };
        self.transfer(match self.observer() {
            Some(observer) => observer.receive_claimed(self, message, buffer),
            None => self.receive_claimed_unobserved(message, buffer),
        })
    }
}
