//! How far a command has come.

use core::fmt;
use core::time::Duration;

use super::Context;
use super::graph::{Id, Stage, Work};
use crate::{Error, ErrorClass, Result};

/// A command's handle, to wait for it or to make other commands wait. It may be dropped at any time.
pub struct Event<'c> {
    pub(super) context: &'c Context<'c>,
    pub(super) id: Id,
}

/// How far a command has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It waits at the host, for events or for its turn.
    Queued,
    /// Its device has it, behind another. A [`UserEvent`] starts so.
    Submitted,
    /// It is the command that its device is at.
    Running,
    /// It has ended well.
    Complete,
    /// It has failed, or did not run because a command that it waited for failed with this error.
    Failed(Error),
}

/// When a command reached each [`Status`], on the host's [clock](crate::Mpi::now).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// It was put in its queue.
    pub queued: Duration,
    /// The host took it up.
    pub submitted: Duration,
    /// It began to run.
    pub started: Duration,
    /// It was complete.
    pub ended: Duration,
}

impl Event<'_> {
    /// Advances the context's commands, and says how far this one has come.
    #[doc(alias = "clGetEventInfo")]
    pub fn status(&self) -> Status {
        let mut scheduler = self.context.scheduler();
        scheduler.poll(&self.context.comm);
        let stage = scheduler.graph[self.id].stage;
        match stage {
            Stage::Waiting | Stage::Ready => Status::Queued,
            Stage::Submitted if scheduler.is_running(self.id) => Status::Running,
            Stage::Submitted => Status::Submitted,
            Stage::Ended => {
                (scheduler.graph[self.id].failure).map_or(Status::Complete, Status::Failed)
            }
        }
    }

    /// Waits for the command's end, and gives its failure.
    ///
    /// If [the deadline](crate::Mpi::set_timeout) passes, or only a [`UserEvent`] can end the wait,
    /// the error has class `Pending` and the command stays as it is.
    #[doc(alias = "clWaitForEvents")]
    pub fn wait(&self) -> Result<()> {
        let mut scheduler = self.context.scheduler();
        scheduler.wait(&self.context.comm, "Event::wait", self.id)?;
        scheduler.graph[self.id].failure.map_or(Ok(()), Err)
    }

    /// The command's times, if it is complete and its queue is [profiled](super::Properties).
    #[doc(alias = "clGetEventProfilingInfo")]
    pub fn profile(&self) -> Option<Profile> {
        let is_complete = self.status() == Status::Complete;
        self.context.scheduler().graph[self.id]
            .profile
            .filter(|_| is_complete)
    }
}

impl Clone for Event<'_> {
    fn clone(&self) -> Self {
        Self {
            context: self.context,
            id: self.context.scheduler().graph.hold(self.id),
        }
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        self.context.scheduler().graph.release(self.id);
    }
}

impl fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.context.scheduler().graph[self.id].name;
        (f.debug_struct("Event"))
            .field("command", &name)
            .finish_non_exhaustive()
    }
}

/// An event that the program sets. If it is dropped instead, it fails.
///
/// ```
/// # use ht_mpi::queue::{Context, Status, serve};
/// # ht_mpi::run_threads(2, |mpi| {
/// # if mpi.world().rank() == 1 { return serve(&mpi.world(), 0, &[]) }
/// # let context = Context::new(&mpi.world())?;
/// let go = context.user_event()?;
/// let marker = context.queue(1)?.marker(&[go.event()])?;
/// assert_eq!(marker.status(), Status::Queued);
/// go.complete();
/// assert_eq!(marker.status(), Status::Complete);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
#[must_use = "dropping it fails the commands that wait for it"]
pub struct UserEvent<'c>(Event<'c>);

impl Context<'_> {
    /// Makes an event that holds commands back until the program sets it.
    #[doc(alias = "clCreateUserEvent")]
    pub fn user_event(&self) -> Result<UserEvent<'_>> {
        const NAME: &str = "Context::user_event";
        let graph = &mut self.scheduler().graph;
        let id = (graph.add(NAME, Work::Nothing)).map_err(|error| error.in_call(NAME))?;
        graph[id].stage = Stage::Submitted;
        Ok(UserEvent(Event { context: self, id }))
    }
}

impl<'c> UserEvent<'c> {
    /// The event, for wait lists.
    pub fn event(&self) -> &Event<'c> {
        &self.0
    }

    /// Lets the commands that wait for it go.
    #[doc(alias = "clSetUserEventStatus")]
    pub fn complete(self) {
        self.set(None);
        self.0.context.scheduler().poll(&self.0.context.comm);
    }

    /// Fails the commands that wait for it.
    pub fn fail(self, error: Error) {
        self.set(Some(error));
    }

    fn set(&self, failure: Option<Error>) {
        let mut scheduler = self.0.context.scheduler();
        if scheduler.graph[self.0.id].stage != Stage::Ended {
            scheduler.graph.fail(self.0.id, failure);
            scheduler.end(self.0.id);
        }
    }
}

impl Drop for UserEvent<'_> {
    fn drop(&mut self) {
        let reason = "a user event was dropped before it was set";
        self.set(Some(Error::new(ErrorClass::Request, reason)));
    }
}
