//! Waiting for and testing several requests (MPI 5.0, section 3.7.5).
//!
//! Requests that are not active are passed over. Each keeps its own [`status`](Request::status).

use super::operation::Operation;
use super::{Lend, Request, Status};
use crate::{Comm, Result};

/// A request with any kind of buffer. To mix kinds, use a slice of `&mut dyn AnyRequest`.
pub trait AnyRequest<'a> {
    #[doc(hidden)]
    fn operation(&mut self) -> Sealed<'_, 'a>;
}

/// Keeps a request's operation from being swapped for another's.
#[doc(hidden)]
pub struct Sealed<'r, 'a>(&'r mut Operation<'a>);

impl<'a, B: Lend> AnyRequest<'a> for Request<'a, B> {
    fn operation(&mut self) -> Sealed<'_, 'a> {
        Sealed(&mut self.operation)
    }
}

impl<'a> AnyRequest<'a> for &mut (dyn AnyRequest<'a> + '_) {
    fn operation(&mut self) -> Sealed<'_, 'a> {
        (**self).operation()
    }
}

fn first_active<'a>(requests: &mut [impl AnyRequest<'a>]) -> Option<&'a Comm<'a>> {
    requests
        .iter_mut()
        .map(|request| request.operation().0)
        .find(|operation| operation.is_active())
        .map(|operation| operation.comm)
}

fn first_ended<'a>(requests: &mut [impl AnyRequest<'a>]) -> Option<usize> {
    requests
        .iter_mut()
        .position(|request| request.operation().0.has_ended())
}

fn finish_ended<'a>(
    requests: &mut [impl AnyRequest<'a>],
    mut each: impl FnMut(usize, Status),
) -> Result<usize> {
    let mut ended = 0;
    for (index, request) in requests.iter_mut().enumerate() {
        let operation = request.operation().0;
        if operation.has_ended() {
            each(index, operation.finish()?);
            ended += 1;
        }
    }
    Ok(ended)
}

/// Waits for every request, and returns the first error, if any.
pub fn wait_all<'a>(requests: &mut [impl AnyRequest<'a>]) -> Result<()> {
    let Some(comm) = first_active(requests) else {
        return Ok(());
    };
    comm.call("MPI_Waitall", || {
        let mut outcome = Ok(());
        for request in requests {
            let operation = request.operation().0;
            outcome = outcome.and(operation.wait().map(drop));
            if operation.is_active() {
                // The wait itself failed, and so would the next.
                break;
            }
        }
        outcome
    })
}

/// Waits for one request, and gives its index and status, or `None` if none is active.
pub fn wait_any<'a>(requests: &mut [impl AnyRequest<'a>]) -> Result<Option<(usize, Status)>> {
    let Some(comm) = first_active(requests) else {
        return Ok(None);
    };
    comm.call("MPI_Waitany", || {
        let index = comm.engine().wait_until(|| first_ended(requests))?;
        Ok(Some((index, requests[index].operation().0.finish()?)))
    })
}

/// Waits for at least one request, unless none is active. Gives `each` the index and status of
/// all that have ended, and returns their number.
pub fn wait_some<'a>(
    requests: &mut [impl AnyRequest<'a>],
    each: impl FnMut(usize, Status),
) -> Result<usize> {
    let Some(comm) = first_active(requests) else {
        return Ok(0);
    };
    comm.call("MPI_Waitsome", || {
        comm.engine().progress();
        comm.engine().wait_until(|| first_ended(requests))?;
        finish_ended(requests, each)
    })
}

/// Finishes all the requests if all have ended, or else none.
pub fn test_all<'a>(requests: &mut [impl AnyRequest<'a>]) -> Result<bool> {
    let Some(comm) = first_active(requests) else {
        return Ok(true);
    };
    comm.engine().progress();
    let over = |operation: &mut Operation<'_>| !operation.is_active() || operation.has_ended();
    let all = requests
        .iter_mut()
        .all(|request| over(request.operation().0));
    if all {
        wait_all(requests).map(|()| true)
    } else {
        Ok(false)
    }
}

/// Finishes one request that has ended, and gives its index and status.
pub fn test_any<'a>(requests: &mut [impl AnyRequest<'a>]) -> Result<Option<(usize, Status)>> {
    let Some(comm) = first_active(requests) else {
        return Ok(None);
    };
    comm.call("MPI_Testany", || {
        comm.engine().progress();
        first_ended(requests)
            .map(|index| Ok((index, requests[index].operation().0.finish()?)))
            .transpose()
    })
}

/// Like [`wait_some`], but does not wait.
pub fn test_some<'a>(
    requests: &mut [impl AnyRequest<'a>],
    each: impl FnMut(usize, Status),
) -> Result<usize> {
    let Some(comm) = first_active(requests) else {
        return Ok(0);
    };
    comm.call("MPI_Testsome", || {
        comm.engine().progress();
        finish_ended(requests, each)
    })
}
