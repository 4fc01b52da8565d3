//! Requests that the program completes itself (MPI 5.0, section 13.2).

use ht_mpi::internal::ops::{self, Status};

use super::{MPI_Request_free, hand_out_request};
use crate::error_codes::from_callback;
use crate::prelude::*;

pub struct Callbacks {
    query: MPI_Grequest_query_function,
    free: MPI_Grequest_free_function,
    cancel: MPI_Grequest_cancel_function,
    state: *mut u8,
}

impl ops::Callbacks for Callbacks {
    fn query(&self, status: &mut Status) -> Result<()> {
        let mut given = MPI_Status::EMPTY;
        // SAFETY: the program gave this function for this state.
        let code = (self.query).map(|query| unsafe { query(self.state, &mut given) });
        *status = given.into();
        code.map_or(Ok(()), from_callback)
    }

    fn free(&self) -> Result<()> {
        // SAFETY: as above.
        let code = self.free.map(|free| unsafe { free(self.state) });
        code.map_or(Ok(()), from_callback)
    }

    fn cancel(&self, is_complete: bool) -> Result<()> {
        // SAFETY: as above.
        let code = (self.cancel).map(|cancel| unsafe { cancel(self.state, is_complete.into()) });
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
    let callbacks = Callbacks {
        query: query_fn,
        free: free_fn,
        cancel: cancel_fn,
        state: extra_state,
    };
    let started = ops::Request::generalized(engine(), callbacks)?;
    hand_out_request(request, MPI_COMM_SELF.0, started)
}

pub fn MPI_Grequest_complete(request: MPI_Request) -> Result<(), Failure> {
    match (request.object("request")?.raw).complete::<Callbacks>(engine())? {
        true => MPI_Request_free(&request.into()),
        false => Ok(()),
    }
}
