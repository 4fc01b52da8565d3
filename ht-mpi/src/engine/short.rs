//! The short ways of a send and a receive, for contiguous memory.
//!
//! They take plain numbers and cannot fail: where anything is out of the ordinary they decline,
//! having done nothing, and the general way follows.

use ht_core::internal::Id;

use super::matching::{self, Key};
use super::{Buffer, Engine, Request};
use crate::comm::Context;

impl Buffer {
    /// Its first byte and its length, if it is one run.
    #[inline(always)]
    pub(super) fn as_run(&self) -> Option<(*mut u8, usize)> {
        (self.scattered().is_none()).then_some((self.start, self.length))
    }
}

impl Engine {
    /// Sends a message that fits in a ring's slot. The tag has at most 31 bits.
    ///
    /// # Safety
    /// `start` is valid for reading `length` bytes.
    #[inline(always)]
    pub unsafe fn send_short(
        &self,
        peer: usize,
        context: Context,
        tag: u32,
        (start, length): (*mut u8, usize),
    ) -> bool {
        let envelope = matching::envelope(context, tag);
        !self.is_observed()
            && self.with(
                #[inline(always)]
                // SAFETY: the caller's promise.
                |state| unsafe { state.messenger.send_in_place(peer, envelope, start, length) },
            )
    }

    /// Posts a receive, when no message waits for one. `None` matches any peer, or any tag.
    ///
    /// # Safety
    /// As for [`Buffer::bytes`].
    #[inline(always)]
    pub unsafe fn receive_short(
        &self,
        peer: Option<usize>,
        context: Context,
        tag: Option<u32>,
        (start, length): (*mut u8, usize),
    ) -> Option<Request> {
        if self.is_observed() {
            return None;
        }
        let key = Key::new(peer, context, tag);
        let post = |matcher: &mut matching::Matching, id: Id| matcher.post_at_once(id, key);
        // SAFETY: the caller's promise.
        let buffer = || unsafe { Buffer::bytes(start, length) };
        self.with(
            #[inline(always)]
            |state| state.messenger.receive_at_once(peer, post, buffer),
        )
        .map(Request::transfer)
    }
}
