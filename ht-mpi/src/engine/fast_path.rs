//! The fast paths of a send and a receive, for contiguous memory.
//!
//! They take plain numbers and cannot fail: where anything is out of the ordinary they decline,
//! having done nothing, and the general way follows. Tags have at most 31 bits, and `None` matches
//! any peer or any tag.

use ht_core::internal::{Envelope, Message, TINY};

use super::matching::{self, Key};
use super::{Engine, Received, Request, State};
use crate::buffer::RawBuffer;
use crate::group::Context;

/// How often a receive looks for its message before it is posted.
const GLANCES: u32 = 64;
/// After so many it also looks at another ring.
const GLANCES_A_TURN: u32 = 8;

/// The first byte of some memory, and its length.
type Run = (*mut u8, usize);

impl RawBuffer {
    /// Its memory, if that is one run.
    #[inline(always)]
    pub(crate) fn as_run(&self) -> Option<Run> {
        (self.scattered().is_none()).then_some((self.start, self.length))
    }
}

/// An engine that has one thread and no observer. It lasts for one operation.
pub struct Short<'e> {
    engine: &'e Engine,
    state: *mut State,
}

impl Engine {
    /// The fast paths, if they are open.
    #[inline(always)]
    pub fn short(&self) -> Option<Short<'_>> {
        let state = self.state.if_alone().filter(|_| !self.is_observed())?;
        Some(Short {
            engine: self,
            state,
        })
    }
}

// An unoptimised program is better off calling these than compiling its own copies.
impl<'e> Short<'e> {
    #[inline(always)]
    fn state(self) -> &'e mut State {
        // SAFETY: there is one thread, and each fast path lets go of the state before it returns.
        unsafe { &mut *self.state }
    }

    /// Sends a message that goes in one frame.
    ///
    /// # Safety
    /// The memory is valid for reading.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn send(
        self,
        peer: usize,
        context: Context,
        tag: u32,
        (start, length): Run,
    ) -> bool {
        #[inline(never)]
        unsafe fn in_fragment(
            state: &mut State,
            peer: usize,
            envelope: Envelope,
            run: Run,
        ) -> bool {
            // SAFETY: the caller's promise.
            unsafe { (state.messenger).send_in_fragment(peer, envelope, run.0, run.1) }
        }
        let (state, envelope) = (self.state(), matching::envelope(context, tag));
        // SAFETY: the caller's promise.
        unsafe {
            match length {
                ..=TINY => state.messenger.send_in_place(peer, envelope, start, length),
                _ => in_fragment(state, peer, envelope, (start, length)),
            }
        }
    }

    /// Posts a receive, when no message waits for one.
    ///
    /// # Safety
    /// As for [`RawBuffer::bytes`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn post(
        self,
        peer: Option<usize>,
        context: Context,
        tag: Option<u32>,
        (start, length): Run,
    ) -> Option<Request> {
        let messenger = &mut self.state().messenger;
        let id = messenger.next_receive(peer)?;
        if !(messenger.matcher()).post_at_once(id, Key::new(peer, context, tag)) {
            return None;
        }
        // SAFETY: the caller's promise.
        messenger.receive_at_once(peer, || unsafe { RawBuffer::bytes(start, length) });
        Some(Request::transfer(id))
    }

    /// Like [`Engine::finish_if_whole`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn finish(self, request: &Request) -> Option<Received> {
        (self.state().messenger.release_if_whole(request.id()?)).map(whole)
    }

    /// Receives a message that has come, or that comes in a moment while nothing else goes on.
    ///
    /// # Safety
    /// The memory is valid for writing.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn receive(
        self,
        peer: Option<usize>,
        context: Context,
        tag: Option<u32>,
        (start, room): Run,
    ) -> Option<Received> {
        let (engine, key) = (self.engine, Key::new(peer, context, tag));
        let State {
            messenger, tasks, ..
        } = self.state();
        if let Some(id) = messenger.matcher().find_unexpected(key) {
            // SAFETY: the caller's promise.
            return unsafe { messenger.receive_unexpected(id, start, room) }.map(whole);
        }
        let is_quiet = messenger.matcher().posted() == 0 && messenger.is_idle();
        let is_short = room <= messenger.transport().fragment_size();
        let peer = peer.filter(|_| is_short && is_quiet && tasks.poll.is_none())?;
        let has_come = engine.spin(
            GLANCES,
            #[inline(always)]
            |polls| match messenger.transport().may_have_frame(peer) {
                true => Some(true),
                false => {
                    (polls % GLANCES_A_TURN == 0 && messenger.has_other_news(peer)).then_some(false)
                }
            },
        );
        has_come.filter(|&has_come| has_come)?;
        let accepts = |envelope: &Envelope| key.accepts(Key::of_message(peer, envelope));
        // SAFETY: the caller's promise.
        unsafe { messenger.receive_next(peer, accepts, (start, room)) }.map(whole)
    }
}

#[inline(always)]
fn whole(message: Message) -> Received {
    Received::of(message, usize::MAX)
}
