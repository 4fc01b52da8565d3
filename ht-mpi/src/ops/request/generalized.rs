//! Requests that the program completes itself (MPI 5.0, section 13.2).

use core::mem::replace;

use super::{Plan, Request, Status};
use crate::engine::Engine;
use crate::os::Mutex;
use crate::{Error, ErrorClass, Result};

/// The program's three functions, with their state.
pub trait Callbacks: 'static {
    /// Fills in the status.
    fn query(&self, status: &mut Status) -> Result<()>;
    /// The request is about to be freed.
    fn free(&self) -> Result<()>;
    /// The program has called `MPI_Cancel`.
    fn cancel(&self, is_complete: bool) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Pending,
    /// Still pending, and the program has freed it.
    Freed,
    Complete,
}

struct Generalized<C> {
    callbacks: C,
    stage: Mutex<Stage>,
}

impl<C: Callbacks> Plan for Generalized<C> {
    fn has_ended(&self, _: &Engine) -> bool {
        *self.stage.lock() == Stage::Complete
    }

    fn query(&self, _: &Engine, status: &mut Status) -> Result<()> {
        self.callbacks.query(status)
    }

    fn cancel(&self) -> Result<()> {
        let is_complete = *self.stage.lock() == Stage::Complete;
        self.callbacks.cancel(is_complete)
    }

    fn release(&self, _: &Engine) -> Result<()> {
        self.callbacks.free()
    }
}

impl Request {
    /// `MPI_Grequest_start`.
    pub fn generalized(engine: &Engine, callbacks: impl Callbacks) -> Result<Self> {
        let stage = Mutex::new(Stage::Pending);
        Self::of_plan(engine, Generalized { callbacks, stage })
    }

    /// The first step of `MPI_Request_free`. True if this is a generalized request that is not
    /// complete, which then stays until [`complete`](Self::complete).
    pub fn defer_free<C: Callbacks>(&self) -> bool {
        self.plan::<Generalized<C>>().is_some_and(|plan| {
            let mut stage = plan.stage.lock();
            if *stage == Stage::Pending {
                *stage = Stage::Freed;
            }
            *stage == Stage::Freed
        })
    }

    /// `MPI_Grequest_complete`. True if the program has freed it, so that it is to be freed now.
    pub fn complete<C: Callbacks>(&self, engine: &Engine) -> Result<bool> {
        let refusal = |cause| Error::new(ErrorClass::Request, cause);
        let plan = self.plan::<Generalized<C>>();
        let plan = plan.ok_or(refusal("it is not from MPI_Grequest_start"))?;
        // A waiting thread may free the request as soon as the lock is released.
        let earlier = replace(&mut *plan.stage.lock(), Stage::Complete);
        engine.wake();
        match earlier {
            Stage::Complete => Err(refusal("it is complete already")),
            _ => Ok(earlier == Stage::Freed),
        }
    }
}
