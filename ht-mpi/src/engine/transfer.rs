//! Starts sends and receives between peers, and probes.

use ht_core::internal::Id;
pub use ht_core::internal::Mode;

use super::matching::{self, Key};
use super::{Awaited, Engine, Received, RequestId, State};
use crate::Result;
use crate::buffer::{Buffer, BufferMut};
use crate::group::Context;
use crate::group::Peer;

/// A message that a matched probe has taken, for [`Engine::receive_claimed`].
#[derive(Debug)]
#[must_use]
pub struct Claimed(pub(super) Id);

impl Claimed {
    /// No other claimed message has this number.
    pub fn number(&self) -> u32 {
        self.0.0
    }
}

impl State {
    /// The oldest unexpected message that matches, and that its sender has not cancelled.
    #[cfg_attr(feature = "inlining", inline)]
    fn find_unexpected(&mut self, key: Key, claim: bool) -> Option<Id> {
        let first = self.messenger.matcher().find_unexpected(key)?;
        self.first_standing(first, key, claim)
    }

    #[inline(never)]
    fn first_standing(&mut self, mut id: Id, key: Key, claim: bool) -> Option<Id> {
        while !if claim {
            self.messenger.claim(id)
        } else {
            self.messenger.still_stands(id)
        } {
            id = self.messenger.matcher().find_unexpected(key)?;
        }
        Some(id)
    }
}

impl Engine {
    /// Starts a send. The tag has at most 31 bits.
    #[inline(always)]
    pub fn isend(
        &self,
        peer: Peer,
        context: Context,
        tag: u32,
        buffer: impl Into<Buffer<'static>>,
        mode: Mode,
    ) -> Result<RequestId> {
        let buffer = buffer.into();
        if let Some(data) = buffer.contiguous()
            && self.try_send((peer, context, tag), data, mode)
        {
            return Ok(RequestId::ENDED);
        }
        match self.observer() {
            Some(observer) => observer.send(self, (peer, context, tag), buffer, None, mode),
            None => self.isend_unobserved(peer, context, tag, buffer, mode),
        }
    }

    #[inline(never)]
    pub(crate) fn isend_unobserved(
        &self,
        peer: Peer,
        context: Context,
        tag: u32,
        buffer: Buffer<'static>,
        mode: Mode,
    ) -> Result<RequestId> {
        let (peer, buffer) = (self.place_of(peer), buffer.into_raw());
        let envelope = matching::envelope(context, tag);
        if self.with(|state| state.messenger.try_send(peer, envelope, &buffer, mode)) {
            return Ok(RequestId::ENDED);
        }
        let id = self.change(|state| state.messenger.send(peer, envelope, buffer, mode))?;
        Ok(RequestId::transfer(id))
    }

    /// Starts a receive. `None` matches any peer, or any tag.
    #[inline(always)]
    pub fn irecv(
        &self,
        peer: Option<Peer>,
        context: Context,
        tag: Option<u32>,
        buffer: impl Into<BufferMut<'static>>,
    ) -> Result<RequestId> {
        let buffer = buffer.into();
        if let Some(room) = buffer.contiguous()
            && let Some(posted) = self.try_post((peer, context, tag), room)
        {
            return Ok(posted);
        }
        match self.observer() {
            Some(observer) => observer.receive(self, (peer, context, tag), buffer),
            None => self.irecv_unobserved(peer, context, tag, buffer),
        }
    }

    #[inline(never)]
    pub(crate) fn irecv_unobserved(
        &self,
        peer: Option<Peer>,
        context: Context,
        tag: Option<u32>,
        buffer: BufferMut<'static>,
    ) -> Result<RequestId> {
        let peer = peer.map(|peer| self.place_of(peer));
        let buffer = Buffer::from(buffer).into_raw();
        let key = Key::new(peer, context, tag);
        let (id, was_unexpected) = self.with(|state| -> ht_core::Result<_> {
            if let Some(id) = state.find_unexpected(key, true) {
                state.messenger.receive_claimed(id, buffer);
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
        if was_unexpected {
            self.wake();
        }
        Ok(RequestId::transfer(id))
    }

    /// The message that a receive would get now. It makes no progress.
    pub fn probe(
        &self,
        peer: Option<Peer>,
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
        peer: Option<Peer>,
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
        peer: Option<Peer>,
        context: Context,
        tag: Option<u32>,
        claim: bool,
    ) -> Result<Option<(Id, Received)>> {
        let peer = peer.map(|peer| self.place_of(peer));
        let found =
            self.with(
                |state| match state.find_unexpected(Key::new(peer, context, tag), claim) {
                    Some(id) => Ok(Some((
                        id,
                        Received::of(state.messenger.message(id), usize::MAX),
                    ))),
                    None => {
                        state.lacks(|_| {
                            Awaited::Message(peer.map(Peer::of_world_rank), tag, context)
                        });
                        peer.map_or(Ok(()), |peer| state.messenger.check_link(peer))?;
                        Ok(None)
                    }
                },
            );
        if let (Some(observer), Ok(Some((id, found)))) = (self.observer(), found) {
            let found = observer.probed(self, context, found, claim.then_some(&Claimed(id)));
            return Ok(Some((id, found)));
        }
        found
    }

    #[inline]
    pub(crate) fn receive_claimed_unobserved(
        &self,
        message: Claimed,
        buffer: BufferMut<'static>,
    ) -> RequestId {
        let buffer = Buffer::from(buffer).into_raw();
        self.change(|state| state.messenger.receive_claimed(message.0, buffer));
        RequestId::transfer(message.0)
    }
}
