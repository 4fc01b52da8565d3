//! Ending a scope: the world model, a session, or one communicator (MPI 5.0, sections 11.2.2,
//! 11.3.1 and 11.10.4).
//!
//! A rank first finishes the sends that it let go of, then tells its peers that it will send no
//! more, and last finishes the receives that it let go of. A `scope` says which contexts it has.

use ht_core::Contents;
use ht_core::internal::{Id, Scopes};

use crate::engine::{Awaited, Engine, State};
use crate::group::Context;
use crate::{Error, ErrorClass, Result};

impl State {
    fn released(&mut self, id: Id) -> Option<Awaited> {
        (self.messenger.is_released(id)).then(|| self.awaited_by(id))
    }

    /// Cancels a receive that has no message, if its sources have closed `senders`.
    pub(in crate::engine) fn cancel_if_none_can_come(&mut self, id: Id, senders: Scopes) {
        let messenger = &mut self.messenger;
        if messenger.matcher().wanted_by(id).is_none() {
            return;
        }
        if !messenger.have_closed(messenger.peer_of(id), senders) {
            // A board finalizes without waking anyone, so this rank must not sleep.
            let layout = messenger.transport().fabric().layout();
            self.wake_pending |= layout.contents() != Contents::Zeroed;
            return;
        }
        self.wake_pending |= messenger.poll();
        if !messenger.is_stalled() && messenger.matcher().wanted_by(id).is_some() {
            messenger.cancel(id);
        }
    }
}

impl Engine {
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
    /// sources have closed `senders`.
    pub fn finish_receives(&self, scope: &dyn Fn(Context) -> bool, senders: Scopes) -> Result<()> {
        if let Some(observer) = self.observer() {
            observer.finish_receives(self, scope, senders)?;
        }
        self.await_each_released(&|state, id| {
            let is_ours = |what: &_| matches!(*what, Awaited::Message(.., at) if scope(at));
            state.released(id).filter(is_ours)?;
            state.cancel_if_none_can_come(id, senders);
            state.released(id).filter(is_ours)
        })?;
        // Looking for their messages may have ended what other threads wait for.
        self.wake();
        Ok(())
    }

    /// Fails if a detached receive was too short for its message.
    pub fn check_detached(&self) -> Result<()> {
        let cause = "a message was too long for a receive whose request was freed";
        let truncated = self.with(|state| state.messenger.has_truncated_released());
        let truncated =
            truncated || (self.observer()).is_some_and(|it| it.has_truncated_detached(self));
        match truncated {
            true => Err(Error::new(ErrorClass::Truncate, cause)),
            false => Ok(()),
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
