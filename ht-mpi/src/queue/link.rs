//! The messages between a host and a device.

use core::mem::ManuallyDrop;

use ht_core::internal::List;

use super::wire;
use crate::buffer::RawBuffer;
use crate::engine::{Engine, Request};
use crate::group::Peer;
use crate::{Comm, Result};

/// Sends `bytes` and never waits, so that neither side holds the other up.
#[inline]
pub fn post(comm: &Comm<'_>, to: usize, tag: u32, bytes: &[u8]) -> Result<()> {
    comm.send_buffered(to, tag, bytes)
}

/// The host's receive of one device's answers. Only [`close`](Self::close) frees it, because the
/// engine has its inbox.
pub struct Link {
    peer: Peer,
    incarnation: u32,
    inbox: ManuallyDrop<List<u8>>,
    /// Posted as late as can be, which is after the next order has gone.
    receive: Option<Request>,
    /// The length of an answer that has come with no receive.
    caught: Option<usize>,
}

impl Link {
    pub fn new(comm: &Comm<'_>, device: usize) -> Result<Self> {
        let (engine, peer) = (comm.engine(), comm.raw().peer(device));
        Ok(Self {
            peer,
            incarnation: engine.incarnation_of(peer),
            inbox: ManuallyDrop::new(List::filled(engine.store(), wire::MAX_ANSWER, 0)?),
            receive: None,
            caught: None,
        })
    }

    pub fn is_reset(&self, engine: &Engine) -> bool {
        engine.incarnation_of(self.peer) != self.incarnation
    }

    /// What ends when the next answer comes, once [`poll`](Self::poll) has found none.
    pub fn receive(&self) -> Option<&Request> {
        self.receive.as_ref()
    }

    /// Waits a moment for an answer, which then needs no receive. A [`poll`](Self::poll) must follow.
    #[inline]
    pub fn expect(&mut self, comm: &Comm<'_>) {
        let (engine, context) = (comm.engine(), comm.raw().context());
        if self.receive.is_none() && self.caught.is_none() && !self.is_reset(engine) {
            let (peer, tag) = (Some(self.peer), Some(wire::ANSWER));
            let received = engine.try_receive(
                (peer, context, tag),
                crate::buffer::BytesMut::of(&mut self.inbox),
            );
            self.caught = received.map(|received| received.length);
        }
    }

    fn room(&self) -> RawBuffer {
        // SAFETY: the inbox is neither read nor freed while there is a receive.
        unsafe { RawBuffer::bytes(self.inbox.start(), wire::MAX_ANSWER) }
    }

    /// The next answer, if it has come. It makes no progress.
    #[inline]
    pub fn poll(&mut self, comm: &Comm<'_>) -> Result<Option<&[u8]>> {
        if let Some(length) = self.caught.take() {
            return Ok(Some(&self.inbox[..length]));
        }
        let engine = comm.engine();
        let request = match self.receive.take() {
            Some(request) => request,
            None => self.listen(comm)?,
        };
        if !engine.is_done(&request) {
            self.receive = Some(request);
            return Ok(None);
        }
        let received = engine.finish(request)?;
        Ok(Some(&self.inbox[..received.length]))
    }

    fn listen(&self, comm: &Comm<'_>) -> Result<Request> {
        let (engine, peer) = (comm.engine(), self.peer);
        // The engine reports a reset once, and perhaps to another call.
        if self.is_reset(engine) {
            return Err(ht_core::Error::PeerReset { peer: peer.into() }.into());
        }
        engine.irecv(
            Some(peer),
            comm.raw().context(),
            Some(wire::ANSWER),
            self.room(),
        )
    }

    pub fn close(self, engine: &Engine) {
        if let Some(request) = self.receive {
            engine.abandon(request);
        }
        drop(ManuallyDrop::into_inner(self.inbox));
    }
}
