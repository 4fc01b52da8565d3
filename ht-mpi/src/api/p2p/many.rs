//! Waiting for and testing several requests (MPI 5.0, section 3.7.5).
//!
//! Requests that are not active are passed over. Each keeps its own [`status`](Request::status).

use super::operation::Operation;
use super::{Lend, Request, Status};
use crate::ops::{self, Progress};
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

struct Slice<'r, R>(&'r mut [R]);

impl<'a, R: AnyRequest<'a>> Slice<'_, R> {
    fn finish(&mut self, index: Option<usize>) -> Result<Option<(usize, Status)>> {
        let finish = |index: usize| Ok((index, self.0[index].operation().0.wait()?));
        index.map(finish).transpose()
    }
}

impl<'a, R: AnyRequest<'a>> ops::Requests for Slice<'_, R> {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn progress(&mut self, index: usize) -> Result<Progress> {
        Ok(self.0[index].operation().0.progress())
    }
}

fn finish_some<'a>(
    (call, waits): (&'static str, bool),
    requests: &mut [impl AnyRequest<'a>],
    mut each: impl FnMut(usize, Status),
) -> Result<usize> {
    let Some(comm) = first_active(requests) else {
        return Ok(0);
    };
    let ended = comm.call(call, || {
        ops::complete_some(
            comm.engine(),
            &mut Slice(requests),
            waits,
            |requests, index| {
                requests.0[index]
                    .operation()
                    .0
                    .wait()
                    .map(|status| each(index, status))
            },
        )
    })?;
    Ok(ended.unwrap_or(0))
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
        let mut requests = Slice(requests);
        let index = ops::wait_any(comm.engine(), &mut requests)?;
        requests.finish(index)
    })
}

/// Waits for at least one request, unless none is active. Gives `each` the index and status of
/// all that have ended, and returns their number.
pub fn wait_some<'a>(
    requests: &mut [impl AnyRequest<'a>],
    each: impl FnMut(usize, Status),
) -> Result<usize> {
    finish_some(("MPI_Waitsome", true), requests, each)
}

/// Finishes all the requests if all have ended, or else none.
pub fn test_all<'a>(requests: &mut [impl AnyRequest<'a>]) -> Result<bool> {
    let Some(comm) = first_active(requests) else {
        return Ok(true);
    };
    if ops::test_all(comm.engine(), &mut Slice(requests))? {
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
        let mut requests = Slice(requests);
        let index = ops::test_any(comm.engine(), &mut requests)?;
        requests.finish(index.flatten())
    })
}

/// Like [`wait_some`], but does not wait.
pub fn test_some<'a>(
    requests: &mut [impl AnyRequest<'a>],
    each: impl FnMut(usize, Status),
) -> Result<usize> {
    finish_some(("MPI_Testsome", false), requests, each)
}
