//! The fast paths of sends and receives, for contiguous memory on an engine with one thread and no
//! observer.
//!
//! They take no lock and cannot fail. In any other case they decline, having done nothing.

use ht_core::internal::{Envelope, Message, Mode};

use super::matching::{self, Key};
use super::{Engine, Filter, HAS_FAST_PATHS, Label, Received, RequestId, State};
use crate::buffer::{Buffer, Bytes, BytesMut};

/// How often a receive looks for its message before it is posted.
const SPINS: u32 = 64;
/// How many looks count as one. A board's `pause` allows few polls, since a whole poll is long there.
const LOOKS: u32 = if HAS_FAST_PATHS { 1 } else { 8 };
/// After so many it also looks at another ring.
const SPINS_A_TURN: u32 = 8;

// An unoptimised program is better off calling these than compiling its own copies.
impl Engine {
    /// Whether they are open.
    #[inline(always)]
    pub(crate) fn has_fast_paths(&self) -> bool {
        HAS_FAST_PATHS && self.state.is_plain()
    }

    #[inline(always)]
    pub(super) fn if_fast<T>(&self, path: impl FnOnce(&mut State) -> Option<T>) -> Option<T> {
        self.has_fast_paths().then_some(())?;
        self.with(path)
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
        if HAS_FAST_PATHS && *request == RequestId::ENDED {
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
        self.state.is_plain().then_some(())?;
        let place = peer.map(|peer| self.place_of(peer));
        let key = Key::new(place, context, tag);
        let message = self.with(
            #[inline(always)]
            |state| {
                let messenger = &mut state.messenger;
                if let Some(id) = messenger.matcher().find_unexpected(key) {
                    HAS_FAST_PATHS.then_some(())?;
                    return messenger.receive_unexpected(id, *room);
                }
                // A board has no thread for the service.
                let is_quiet = messenger.matcher().posted() == 0
                    && state.tasks.poll.is_none()
                    && (HAS_FAST_PATHS || state.poll_service.is_none());
                let is_short = room.len() <= messenger.transport().fragment_size();
                let place =
                    place.filter(|&it| is_short && is_quiet && messenger.may_receive_next(it))?;
                let region = self.fabric.platform().lasting_region();
                let watch = messenger.transport().watch(region, place)?;
                let has_come = self.spin(
                    SPINS,
                    #[inline(always)]
                    |polls| match (0..LOOKS).any(|_| watch.has_frame()) {
                        true => Some(true),
                        false => (HAS_FAST_PATHS
                            && polls % SPINS_A_TURN == 0
                            && messenger.has_other_news(place))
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
