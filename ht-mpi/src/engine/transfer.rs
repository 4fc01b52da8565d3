//! Starts sends and receives between peers, and probes.

use ht_core::internal::Id;
pub use ht_core::internal::Mode;

use super::matching::{self, Key};
use super::{Awaited, Engine, Received, RequestId, State};
use crate::buffer::{Buffer, BufferMut};
use crate::group::{Context, Peer};
use crate::{Error, Result};

/// The other end of a message, its context, and its tag, which has at most 31 bits.
pub type Label = (Peer, Context, u32);

/// The labels that a receive or a probe matches. `None` is any peer, or any tag.
pub type Filter = (Option<Peer>, Context, Option<u32>);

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
    #[inline(always)]
    fn find_unexpected(&mut self, key: Key, claim: bool) -> Option<Id> {
        loop {
            let id = self.messenger.matcher().find_unexpected(key)?;
            let stands = match claim {
                true => self.messenger.claim(id),
                false => self.messenger.still_stands(id),
            };
            if stands {
                return Some(id);
            }
        }
    }
}

impl Engine {
    /// Starts a send.
    #[inline(always)]
    pub fn isend(
        &self,
        to: Label,
        buffer: impl Into<Buffer<'static>>,
        mode: Mode,
    ) -> Result<RequestId> {
        let buffer = buffer.into();
        if let Some(data) = buffer.contiguous()
            && self.try_send(to, data, mode)
        {
            return Ok(RequestId::ENDED);
        }
        let bytes = buffer.len();
        let send = match self.observer() {
            Some(observer) => observer.send(self, to, buffer, None, mode),
            None => self.isend_unobserved(to, buffer, mode),
        };
        self.tap_send(to, bytes, send)
    }

    #[inline(never)]
    pub(crate) fn isend_unobserved(
        &self,
        (peer, context, tag): Label,
        buffer: Buffer<'static>,
        mode: Mode,
    ) -> Result<RequestId> {
        let (peer, buffer) = (self.place_of(peer), buffer.into_raw());
        let envelope = matching::envelope(context, tag);
        if super::HAS_BASIC_FAST_PATHS
            && self.with(|state| state.messenger.try_send(peer, envelope, &buffer, mode))
        {
            return Ok(RequestId::ENDED);
        }
        let sent = self.change(|state| state.messenger.send(peer, envelope, buffer, mode));
        (sent.map(RequestId::transfer)).map_err(|failure| Error::of_failure(failure, peer))
    }

    /// Starts a receive.
    #[inline(always)]
    pub fn irecv(&self, from: Filter, buffer: impl Into<BufferMut<'static>>) -> Result<RequestId> {
        let buffer = buffer.into();
        if let Some(room) = buffer.contiguous()
            && let Some(posted) = self.try_post(from, room)
        {
            return Ok(posted);
        }
        let receive = match self.observer() {
            Some(observer) => observer.receive(self, from, buffer),
            None => self.irecv_unobserved(from, buffer),
        };
        self.tap_receive(from.1, receive)
    }

    #[inline(never)]
    pub(crate) fn irecv_unobserved(
        &self,
        (peer, context, tag): Filter,
        buffer: BufferMut<'static>,
    ) -> Result<RequestId> {
        let peer = peer.map(|peer| self.place_of(peer));
        let buffer = Buffer::from(buffer).into_raw();
        let key = Key::new(peer, context, tag);
        let mut was_unexpected = false;
        let started = self.with(
            #[inline(always)]
            |state| {
                if let Some(id) = state.find_unexpected(key, true) {
                    state.messenger.receive_claimed(id, buffer);
                    was_unexpected = true;
                    return Ok(id);
                }
                let id = state.messenger.receive(peer, buffer)?;
                let posted = state.messenger.matcher().post(id, key);
                posted.inspect_err(|_| _ = state.messenger.give_up(id))?;
                Ok(id)
            },
        );
        if was_unexpected {
            self.wake();
        }
        let explain = |failure| Error::of_failure(failure, peer.unwrap_or_default());
        started.map(RequestId::transfer).map_err(explain)
    }

    /// The message that a receive would get now. It makes no progress.
    pub fn probe(&self, from: Filter) -> Result<Option<Received>> {
        Ok(self.look(from, false)?.map(|(_, found)| found))
    }

    /// Like [`probe`](Self::probe), and no other receive can get the message.
    pub fn claim(&self, from: Filter) -> Result<Option<(Claimed, Received)>> {
        let found = self.look(from, true)?;
        if found.is_some() {
            // The sender may be waiting to hear of it.
            self.wake();
            self.progress();
        }
        Ok(found.map(|(id, found)| (Claimed(id), found)))
    }

    fn look(&self, (peer, context, tag): Filter, claim: bool) -> Result<Option<(Id, Received)>> {
        let peer = peer.map(|peer| self.place_of(peer));
        let key = Key::new(peer, context, tag);
        let found = self.with(|state| {
            let Some(id) = state.find_unexpected(key, claim) else {
                state.lacks(|_| Awaited::Message(peer.map(Peer::of_world_rank), tag, context));
                if let Some(peer) = peer {
                    let checked = state.messenger.check_link(peer);
                    checked.map_err(|failure| Error::of_failure(failure, peer))?;
                }
                return Ok(None);
            };
            if claim {
                state.messenger.answer_claim(id);
            }
            let found = Received::of(state.messenger.message(id), usize::MAX);
            Ok(Some((id, found)))
        });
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
