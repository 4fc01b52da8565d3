//! How a task gets to the slots of its lane.

use core::future::poll_fn;
use core::panic::AssertUnwindSafe;
use core::pin::Pin;
use std::boxed::Box;
use std::sync::Arc;

use super::{blocking_caller, may_have_slots};
use crate::Result;
use crate::collective::Team;
use crate::comm::Communicator;
use crate::comm::lane::{TaskLane, Ticket};
use crate::engine::{Engine, RequestId};
use crate::shm::Caller;

/// The lane of a persistent collective. A panic within a call leaves it marked as out of step.
#[derive(Default)]
pub(in crate::collective) struct OwnLane(AssertUnwindSafe<Arc<TaskLane>>);

/// A task's turn in its lane, if its communicator can have slots.
pub(in crate::collective) struct Turn<'e>(Option<Ticket<'e>>);

impl<'e> Turn<'e> {
    /// The next in that lane, or else in the communicator's nonblocking one.
    #[inline]
    pub fn next(engine: &'e Engine, comm: &Communicator, own: Option<&OwnLane>) -> Self {
        let lane = || own.map_or_else(|| comm.linux().nonblocking(), |own| &*own.0);
        Self(may_have_slots(engine, comm).then(|| Ticket::new(engine, lane())))
    }

    /// See [`Ticket::parking`].
    #[inline]
    pub fn parking(&self) -> Option<impl FnOnce(&RequestId) + use<'e>> {
        self.0.as_ref()?.parking()
    }

    /// Waits until it has come.
    #[inline]
    pub fn wait(&mut self) -> Option<impl Future<Output = Result<()>>> {
        let ticket = self.0.as_mut()?;
        Some(poll_fn(move |_| ticket.poll_turn()))
    }

    /// The task as a caller of the slots, once its turn has come.
    #[inline]
    pub fn caller<'a>(&'a self, team: &Team<'a>) -> Option<Caller<'a>> {
        Some(Caller {
            ticket: Some(self.0.as_ref()?),
            ..blocking_caller(team)
        })
    }

    /// Lets the next task have the slots.
    #[inline]
    pub fn pass(&mut self) {
        self.0 = None;
    }

    /// What a task keeps of an algorithm by messages. Most tasks need none, and are smaller so.
    #[inline]
    pub fn aside<F: Future>(messages: F) -> Pin<Box<F>> {
        Box::pin(messages)
    }
}
