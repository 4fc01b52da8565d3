//! Tells the launcher which call the rank is in, and what it sleeps for.
//!
//! A wait tests its condition once more before it sleeps. What that test finds missing is what the
//! rank waits for, so the many kinds of wait need not describe themselves.

#[cfg_attr(not(feature = "observers"), path = "status/absent.rs")]
mod line;

pub(crate) use line::Serial;
pub(super) use line::{Report, Status};

use super::{Engine, State};
use crate::Result;
use crate::group::{Context, Peer};

/// Something that a rank can wait for. `None` is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// A message, with its source and tag.
    Message(Option<Peer>, Option<u32>, Context),
    /// The receive of a message, with its destination and tag.
    Receiver(Peer, u32, Context),
    /// A rank's part in a collective, or in the synchronisation of a window.
    Member(Option<Peer>, Context),
    /// The lock on a rank's part of a window.
    Lock(Peer, Context),
}

/// Marks the time in a call; see [`Engine::enter`].
#[must_use]
pub struct Call<'e>(&'e Engine);

impl Engine {
    /// Names the call that the rank is in, until the guard is dropped.
    #[inline(always)]
    pub fn enter(&self, name: &'static str) -> Call<'_> {
        self.status.enter(self, name);
        Call(self)
    }

    /// Runs `body` as the call `name`, for the status line and for errors.
    #[inline(always)]
    pub(crate) fn call<T>(
        &self,
        name: &'static str,
        body: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let _call = self.enter(name);
        body().map_err(|error| error.in_call(name))
    }

    /// For the condition of a wait that looks at no request: says what it has found missing.
    /// Returns `None`, as the condition then does.
    #[inline(always)]
    pub fn lacks<T>(&self, what: impl FnOnce() -> Awaited) -> Option<T> {
        if self.with(|state| state.report.is_asking()) {
            let what = what();
            self.with(|state| state.lacks(|_| what));
        }
        None
    }

    /// Has the launcher call the communicator of `context` by this name.
    #[inline]
    pub fn name_context(&self, context: Context, name: &str) {
        self.with(|state| state.report.name(context, name));
        if let Some(observer) = self.observer() {
            observer.name_context(self, context, name);
        }
    }
}

impl State {
    /// Like [`Engine::lacks`], under the entry lock.
    #[inline(always)]
    pub(super) fn lacks(&mut self, what: impl FnOnce(&mut Self) -> Awaited) {
        if self.report.is_asking() {
            core::hint::cold_path();
            let what = what(self);
            self.report.answer(what);
        }
    }
}

impl Drop for Call<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.status.leave(self.0);
    }
}
