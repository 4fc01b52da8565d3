//! How the host receives one device's replies.

use super::lend::Inbox;
use super::wire;
use crate::buffer::BytesMut;
use crate::engine::Engine;
use crate::group::Peer;
use crate::{Comm, Result};

pub struct Link {
    peer: Peer,
    incarnation: u32,
    /// Its receive is posted as late as possible, which is after the next submission has gone.
    pub inbox: Inbox,
    /// The length of a reply that was taken on the fast path, with no receive posted.
    taken: Option<usize>,
}

impl Link {
    pub fn new(comm: &Comm<'_>, device: usize) -> Result<Self> {
        let (engine, peer) = (comm.engine(), comm.raw().peer(device));
        Ok(Self {
            peer,
            incarnation: engine.incarnation_of(peer),
            inbox: Inbox::new(engine)?,
            taken: None,
        })
    }

    pub fn is_reset(&self, engine: &Engine) -> bool {
        engine.incarnation_of(self.peer) != self.incarnation
    }

    /// Spins briefly for a reply, which then needs no receive. A [`poll`](Self::poll) must follow.
    #[inline]
    pub fn expect(&mut self, comm: &Comm<'_>) {
        let engine = comm.engine();
        let from = (Some(self.peer), comm.raw().context(), Some(wire::REPLY));
        if self.taken.is_none()
            && !self.is_reset(engine)
            && let Some(room) = self.inbox.room()
        {
            self.taken = (engine.try_receive(from, BytesMut::of(room))).map(|it| it.length);
        }
    }

    /// The next reply, if it has come. It makes no progress.
    #[inline]
    pub fn poll(&mut self, comm: &Comm<'_>) -> Result<Option<&[u8]>> {
        let (engine, peer) = (comm.engine(), self.peer);
        let length = match self.taken.take() {
            // The engine reports a reset once, and perhaps to another call.
            None if self.inbox.receive().is_none() && self.is_reset(engine) => {
                return Err(ht_core::Error::PeerReset { peer: peer.into() }.into());
            }
            None => self.inbox.poll(engine, (peer, comm.raw().context()))?,
            taken => taken,
        };
        Ok(length.and_then(|length| Some(&self.inbox.room()?[..length])))
    }
}
