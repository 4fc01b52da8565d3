//! Requests that the program completes itself (MPI 5.0, section 13.2).

use core::mem::replace;

use super::{Ending, MPI_Request_free, Operation, Progress, hand_out_operation};
use crate::error_codes::from_callback;
use crate::prelude::*;
use crate::runtime::engine;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Pending,
    /// Still pending, and the program has freed it.
    Freed,
    Complete,
}

pub struct Generalized {
    query: MPI_Grequest_query_function,
    free: MPI_Grequest_free_function,
    cancel: MPI_Grequest_cancel_function,
    extra_state: *mut u8,
    stage: Locked<Stage>,
}

impl Generalized {
    /// Leaves the freeing to `MPI_Grequest_complete`, unless that has been called.
    pub fn free_later(&self) -> bool {
        self.stage.with(|stage| {
            if *stage == Stage::Pending {
                *stage = Stage::Freed;
            }
            *stage == Stage::Freed
        })
    }

    fn is_complete(&self) -> bool {
        self.stage.with(|stage| *stage == Stage::Complete)
    }
}

impl Operation for Generalized {
    fn progress(&self) -> Progress {
        Progress::complete_if(self.is_complete())
    }

    fn ending(&self) -> Ending {
        let mut status = MPI_Status::EMPTY;
        // SAFETY: the program gave this function for this state.
        let code = self
            .query
            .map(|query| unsafe { query(self.extra_state, &mut status) });
        (status, code.map_or(Ok(()), from_callback))
    }

    fn release(&self) -> Result<()> {
        // SAFETY: as above.
        let code = self.free.map(|free| unsafe { free(self.extra_state) });
        code.map_or(Ok(()), from_callback)
    }

    fn cancel(&self) -> Result<()> {
        let complete = self.is_complete().into();
        // SAFETY: as above.
        let code = self
            .cancel
            .map(|cancel| unsafe { cancel(self.extra_state, complete) });
        code.map_or(Ok(()), from_callback)
    }
}

pub fn MPI_Grequest_start(
    query_fn: MPI_Grequest_query_function,
    free_fn: MPI_Grequest_free_function,
    cancel_fn: MPI_Grequest_cancel_function,
    extra_state: *mut u8,
    request: Out<MPI_Request>,
) -> Result<()> {
    let operation = Generalized {
        query: query_fn,
        free: free_fn,
        cancel: cancel_fn,
        extra_state,
        stage: Locked::new(Stage::Pending),
    };
    hand_out_operation(request, MPI_COMM_SELF.0, operation)
}

pub fn MPI_Grequest_complete(request: MPI_Request) -> Result<(), Failure> {
    let operation = request.object("request")?.downcast::<Generalized>();
    let operation = operation.ok_or(Error::new(
        ErrorClass::Request,
        "it is not from MPI_Grequest_start",
    ))?;
    // A waiting thread may free the request as soon as the lock is released.
    let earlier = operation
        .stage
        .with(|stage| replace(stage, Stage::Complete));
    engine().wake();
    match earlier {
        Stage::Pending => Ok(()),
        Stage::Freed => MPI_Request_free(&request.into()),
        Stage::Complete => Err(Error::new(ErrorClass::Request, "it is complete already").into()),
    }
}
