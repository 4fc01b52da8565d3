//! What a rank does about a window whose synchronisation it leaves half way: by a timeout, an
//! error or a panic.
//!
//! Between processes it gives the other members notice, and their waits for any member fail from
//! then on. Locks need none of this, since a request can be abandoned.

use core::sync::atomic::Ordering::Relaxed;

use super::{Fence, State, Window};
use crate::Result;
use crate::engine::{Engine, given_up_by};
use crate::group::Context;

/// The channel of the notice that an epoch has failed. Nothing else gives one there.
const EPOCHS: u8 = Context::PARTITIONED;
/// That of the barrier which ends the window.
const END: u8 = Context::COLLECTIVE;

impl Window {
    /// Says that this rank will never end its fence or neighbour epoch. The window can still be freed.
    #[inline]
    pub fn fail(&self, engine: &Engine) {
        self.0.fail(engine);
    }

    /// Says that this rank will never free the window, whose memory stays open.
    #[inline]
    pub fn abandon(&self, engine: &Engine) {
        self.0.give_notice(engine, END);
    }
}

impl State {
    #[inline]
    pub(super) fn fail(&self, engine: &Engine) {
        if !self.has_failed.load(Relaxed) {
            self.give_notice(engine, EPOCHS);
        }
        self.has_failed.store(true, Relaxed);
    }

    /// After a wait that failed. An operation may be half done, so an epoch that its target takes
    /// part in must not end as if all were complete.
    #[inline(never)]
    pub(super) fn fail_open_epoch(&self, engine: &Engine) {
        if self.started.load(Relaxed) || self.fence.load(Relaxed) != Fence::CLOSED {
            self.fail(engine);
        }
    }

    /// Fails if this rank's count of fences may differ from the others'.
    #[inline]
    pub(super) fn check_in_step(&self) -> Result<()> {
        match self.has_failed.load(Relaxed) {
            true => Err(super::out_of_turn("an earlier epoch failed")),
            false => Ok(()),
        }
    }

    /// Fails if a member has given notice.
    #[inline]
    pub(super) fn check_notices(&self, engine: &Engine) -> Result<()> {
        let find = |channel| engine.find_notice(None, self.address(channel));
        (find(EPOCHS).or_else(|| find(END))).map_or(Ok(()), |peer| Err(given_up_by(peer)))
    }

    #[inline]
    fn address(&self, channel: u8) -> (Context, u32) {
        (self.comm.context().channel(channel), self.last_tag.number())
    }

    #[inline]
    fn give_notice(&self, engine: &Engine, channel: u8) {
        engine.give_notice(self.comm.group().peers(), self.address(channel));
    }
}
