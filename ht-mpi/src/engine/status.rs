//! Tells the launcher which call the rank is in and what it sleeps for. Boards have no launcher,
//! and none of this code.
//!
//! A wait looks once more at its condition before it sleeps. What that look finds missing is what
//! the rank waits for, so the many kinds of wait need not describe themselves.

#[cfg(feature = "host")]
mod report;

#[cfg(feature = "host")]
pub(super) use report::Report;

use super::{Engine, State};
use crate::group::Context;
use crate::group::Peer;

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
pub struct Call<'e>(#[cfg_attr(not(feature = "host"), expect(dead_code))] &'e Engine);

impl Engine {
    /// Names the call that the rank is in, until the guard is dropped.
    #[inline(always)]
    pub fn enter(&self, _name: &'static str) -> Call<'_> {
        #[cfg(feature = "host")]
        match &self.status_line {
            Some(line) => line.enter(_name),
            None => self.enter_observed(_name),
        }
        Call(self)
    }

    /// Runs `body` as the call `name`, for the status line and for errors.
    #[inline(always)]
    pub(crate) fn call<T>(
        &self,
        name: &'static str,
        body: impl FnOnce() -> crate::Result<T>,
    ) -> crate::Result<T> {
        let _call = self.enter(name);
        body().map_err(|error| error.in_call(name))
    }

    /// For the condition of a wait that looks at no request: says what it has found missing.
    /// Returns `None`, as the condition then does.
    #[inline(always)]
    pub fn lacks<T>(&self, _what: impl FnOnce() -> Awaited) -> Option<T> {
        #[cfg(feature = "host")]
        if self.with(|state| state.report.is_asking) {
            let what = _what();
            self.with(|state| state.lacks(|_| what));
        }
        None
    }

    /// Has the launcher call the communicator of `context` by this name.
    pub fn name_context(&self, _context: Context, _name: &str) {
        #[cfg(feature = "host")]
        {
            self.with(|state| state.report.name(_context, _name));
            self.observed()
                .inspect(|observed| observed.named(_context, _name));
        }
    }

    /// Just before the rank sleeps.
    #[inline(always)]
    pub(super) fn explain_sleep(&self) {
        #[cfg(feature = "host")]
        if let Some(line) =
            (self.status_line.as_ref()).or(self.observer.as_ref().map(|it| it.status_line()))
        {
            self.with(|state| line.wait_for(&state.report));
        }
    }

    /// Joins the job that `host` is a rank of, and keeps its launcher informed.
    #[cfg(feature = "host")]
    pub fn on_host(
        mut host: ht_host::Host,
        binding: super::Binding,
    ) -> crate::Result<ht_core::internal::Boxed<Self>> {
        let (settings, status_line) = (*host.settings(), host.status_line());
        let observer = super::observe::Observer::of(&mut host, binding);
        let mut engine = Self::new(host, &settings, ht_host::STORE)
            .map_err(|error| error.in_call("MPI_Init"))?;
        engine.status_line = observer.is_none().then_some(status_line);
        engine.observer = observer;
        drop(engine.enter("MPI_Init"));
        Ok(engine)
    }
}

impl State {
    /// Opens or closes the last look before a sleep.
    #[inline(always)]
    pub(super) fn ask_what_lacks(&mut self, _asking: bool) {
        #[cfg(feature = "host")]
        self.report.ask(_asking);
    }

    #[inline(always)]
    pub(super) fn lacks(&mut self, _what: impl FnOnce(&mut Self) -> Awaited) {
        #[cfg(feature = "host")]
        if self.report.is_asking {
            core::hint::cold_path();
            let what = _what(self);
            self.report.answer(what);
        }
    }
}

impl Drop for Call<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cfg(feature = "host")]
        match &self.0.status_line {
            Some(line) => line.leave(),
            None => self.0.leave_observed(),
        }
    }
}
