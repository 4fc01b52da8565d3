//! The engine's steps in ending a scope or leaving the job. `ops/session.rs` puts them in order.
//!
//! An operation is *detached* if its request was freed before it ended. A `scope` tells which
//! contexts belong to the world model, session or communicator that is ending.

use ht_core::internal::{Id, Scopes};

use super::{Awaited, Capability, Engine, State};
use crate::group::Context;
use crate::{Error, ErrorClass, Result};

impl State {
    fn released(&mut self, id: Id) -> Option<Awaited> {
        (self.messenger.is_released(id)).then(|| self.awaited_by(id))
    }
}

impl Engine {
    /// Finishes the detached sends and tasks, and leaves the job. It does not wait for the other
    /// ranks: what this one sent stays in the region.
    pub fn finalize(&self) -> Result<()> {
        if self.with(|state| core::mem::replace(&mut state.finalized, true)) {
            return Ok(());
        }
        let _call = self.enter("MPI_Finalize");
        if let Some(observer) = self.observer() {
            observer.finalizing(self)?;
        }
        self.wait_until(|| {
            self.with(|state| state.messenger.is_idle() && !state.tasks.has_detached())
                .then_some(())
        })?;
        if self.allows(Capability::WakesAtExit) {
            self.close_scopes(Scopes::ALL);
        }
        self.with(|state| state.messenger.finalize());
        if self.is_threaded() {
            self.change(|state| state.has_left = true);
        }
        if let Some(observer) = self.observer() {
            observer.finalized(self);
        }
        Ok(())
    }

    /// Waits until no peer has the address of a buffer, which it could not give back once this rank
    /// has left.
    #[cfg(feature = "std")]
    pub(crate) fn await_lent_buffers(&self) -> Result<()> {
        self.wait_until(|| self.with(|state| (!state.messenger.has_lent_buffers()).then_some(())))
    }

    /// Joins the job again after [`finalize`](Self::finalize).
    pub fn resume(&self) -> Result<()> {
        self.status.resume();
        self.with(|state| {
            (state.finalized, state.has_left) = (false, false);
            state.messenger.resume().map_err(super::join::link_down)
        })
    }

    /// Tells the peers that this rank may send in these sessions.
    pub fn open_scopes(&self, sessions: Scopes) {
        self.with(|state| state.messenger.open_scopes(sessions));
    }

    /// Tells the peers that it will send no more in `scopes`. It has finished its sends there.
    pub fn close_scopes(&self, scopes: Scopes) {
        self.with(|state| state.messenger.close_scopes(scopes));
    }

    /// Waits for the detached sends in `scope`, and until the peers can see every other send.
    pub fn finish_sends(&self, scope: &dyn Fn(Context) -> bool) -> Result<()> {
        if let Some(observer) = self.observer() {
            observer.finish_sends(self, scope)?;
        }
        self.await_each_released(&|state, id| {
            let is_ours = |what: &_| matches!(*what, Awaited::Receiver(.., at) if scope(at));
            state.released(id).filter(is_ours)
        })?;
        self.wait_until(|| self.with(|state| state.messenger.has_announced_all().then_some(())))
    }

    /// Waits for the detached receives in `scope`. One that has no message is cancelled once its
    /// sources have closed `senders`. It fails if any was too short for its message.
    pub fn finish_receives(&self, scope: &dyn Fn(Context) -> bool, senders: Scopes) -> Result<()> {
        if let Some(observer) = self.observer() {
            observer.finish_receives(self, scope, senders)?;
        }
        self.await_each_released(&|state, id| {
            let is_ours = |what: &_| matches!(*what, Awaited::Message(.., at) if scope(at));
            state.released(id).filter(is_ours)?;
            self.cancel_unanswerable(state, id, senders);
            state.released(id).filter(is_ours)
        })?;
        // Looking for their messages may have ended what other threads wait for.
        self.wake();
        let cause = "a message was too long for a receive whose request was freed";
        let truncated = self.with(|state| state.messenger.has_truncated_released())
            || (self.observer()).is_some_and(|it| it.has_truncated_detached(self));
        match truncated {
            true => Err(Error::new(ErrorClass::Truncate, cause)),
            false => Ok(()),
        }
    }

    /// Cancels a receive that has no message, if its sources have closed `senders`.
    pub(super) fn cancel_unanswerable(&self, state: &mut State, id: Id, senders: Scopes) {
        let messenger = &mut state.messenger;
        if messenger.matcher().wanted_by(id).is_none() {
            return;
        }
        if !messenger.have_closed(messenger.peer_of(id), senders) {
            // A board finalizes without waking anyone, so this rank must not sleep.
            state.wake_pending |= !self.allows(Capability::WakesAtExit);
            return;
        }
        state.wake_pending |= messenger.poll();
        if !messenger.is_stalled() && messenger.matcher().wanted_by(id).is_some() {
            messenger.cancel(id);
        }
    }

    /// Waits until `lacks` has found nothing missing for each detached operation in turn.
    fn await_each_released(&self, lacks: &dyn Fn(&mut State, Id) -> Option<Awaited>) -> Result<()> {
        let mut ids = self.with(|state| state.messenger.maybe_released());
        ids.try_for_each(|id| {
            self.wait_until(|| match self.with(|state| lacks(state, id)) {
                Some(what) => self.lacks(|| what),
                None => Some(()),
            })
        })
    }
}
