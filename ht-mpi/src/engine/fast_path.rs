//! The fast paths of sends and receives, for contiguous memory on an engine with one thread and no
//! observer.
//!
//! They take no lock and cannot fail. In any other case they decline, having done nothing.

use ht_core::internal::{Envelope, Message, Mode};

use super::matching::{self, Key};
use super::{Engine, Filter, Label, Received, RequestId, State};
use crate::buffer::{Buffer, Bytes, BytesMut};

/// How often a receive looks for its message before it is posted.
const SPINS: u32 = 64;
/// After so many it also looks at another ring.
const SPINS_A_TURN: u32 = 8;

// An unoptimised program is better off calling these than compiling its own copies.
impl Engine {
    /// Whether they are open.
    #[inline(always)]
    pub(crate) fn has_fast_paths(&self) -> bool {
        super::HAS_FAST_PATHS && self.state.is_plain()
    }

    #[inline(always)]
    pub(super) fn if_fast<T>(&self, path: impl FnOnce(&mut State) -> Option<T>) -> Option<T> {
        if self.has_fast_paths() {
            self.with(path)
        } else {
            None
        }
    }

    /// Sends a message that goes in one frame.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(crate) fn try_send(
        &self,
        (peer, context, tag): Label,
        data: Bytes<'_>,
        mode: Mode,
    ) -> bool {
        let (place, envelope) = (self.place_of(peer), matching::envelope(context, tag));
        let sent = self.if_fast(
            #[inline(always)]
            |state| Some(state.messenger.try_send(place, envelope, data, mode)),
        );
        sent == Some(true)
    }

    /// Posts a receive, when no message waits for one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(crate) fn try_post(
        &self,
        (peer, context, tag): Filter,
        room: BytesMut<'static>,
    ) -> Option<RequestId> {
        let place = peer.map(|peer| self.place_of(peer));
        self.if_fast(
            #[inline(always)]
            |State { messenger, .. }| {
                let id = messenger.next_receive(place)?;
                (messenger.matcher()).try_post(id, Key::new(place, context, tag))?;
                messenger.post_next(place, || Buffer::from(*room).into_raw());
                Some(RequestId::transfer(id))
            },
        )
    }

    /// Finishes a send or receive that has ended well. After `Some` the request is void.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(crate) fn try_finish(&self, request: &RequestId) -> Option<Received> {
        if super::HAS_FAST_PATHS && *request == RequestId::ENDED {
            return Some(Received::NOTHING);
        }
        let message = self.if_fast(
            #[inline(always)]
            |state| state.messenger.release_if_whole(request.id()?),
        );
        message.map(whole)
    }

    /// Receives a message that has come, or that comes in a moment while nothing else goes on.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(crate) fn try_receive(
        &self,
        (peer, context, tag): Filter,
        room: BytesMut<'_>,
    ) -> Option<Received> {
        let place = peer.map(|peer| self.place_of(peer));
        let key = Key::new(place, context, tag);
        let message = self.if_fast(
            #[inline(always)]
            |state| {
                let messenger = &mut state.messenger;
                if let Some(id) = messenger.matcher().find_unexpected(key) {
                    return messenger.receive_unexpected(id, *room);
                }
                let is_quiet = messenger.matcher().posted() == 0 && messenger.is_idle();
                let is_short = room.len() <= messenger.transport().fragment_size();
                let place = place.filter(|_| is_short && is_quiet && state.tasks.poll.is_none())?;
                let has_come = self.spin(
                    SPINS,
                    #[inline(always)]
                    |polls| match messenger.transport().may_have_frame(place) {
                        true => Some(true),
                        false => (polls % SPINS_A_TURN == 0 && messenger.has_other_news(place))
                            .then_some(false),
                    },
                );
                has_come.filter(|&has_come| has_come)?;
                let accepts = |envelope: &Envelope| key.accepts(Key::of_message(place, envelope));
                messenger.receive_next(place, accepts, *room)
            },
        );
        message.map(whole)
    }
}

#[inline(always)]
fn whole(message: Message) -> Received {
    Received::of(message, usize::MAX)
}
