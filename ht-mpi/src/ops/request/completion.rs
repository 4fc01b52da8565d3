//! Waiting for requests and testing them (MPI 5.0, sections 3.7.3 to 3.7.6).

use crate::Result;
use crate::engine::{Engine, Received, RequestId};
use crate::ops::attempt::out_of_line;

/// How far a request has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Null, or persistent and not started.
    Inactive,
    /// Under way.
    Pending,
    /// It has ended, and only has to be finished.
    Complete,
}

impl Progress {
    /// Of a request that has `operation` while it is active.
    #[inline]
    pub fn of(engine: &Engine, operation: Option<&RequestId>) -> Self {
        match operation {
            None => Self::Inactive,
            Some(operation) if engine.is_done(operation) => Self::Complete,
            Some(_) => Self::Pending,
        }
    }
}

/// `MPI_Wait`. It calls `ending` just before it frees `operation`, which must not be used after
/// that. If the wait itself fails, the operation goes on.
#[inline(always)]
pub fn wait(engine: &Engine, operation: RequestId, ending: impl FnOnce()) -> Result<Received> {
    if let Some(received) = engine.try_finish(&operation) {
        ending();
        return Ok(received);
    }
    out_of_line(|| engine.wait_done(&operation))?;
    ending();
    out_of_line(|| engine.finish_lenient(operation))
}

/// The array of requests that a call is given.
pub trait Requests {
    /// How many there are.
    fn count(&self) -> usize;
    /// Fails if that is no valid request.
    fn progress(&mut self, index: usize) -> Result<Progress>;
}

/// The first complete request; `Some(None)` if none is active; `None` if all must be awaited.
fn first_complete(requests: &mut impl Requests) -> Result<Option<Option<usize>>> {
    let mut otherwise = Some(None);
    for index in 0..requests.count() {
        match requests.progress(index)? {
            Progress::Complete => return Ok(Some(Some(index))),
            Progress::Pending => otherwise = None,
            Progress::Inactive => {}
        }
    }
    Ok(otherwise)
}

/// `MPI_Waitany`: the request to finish, or `None` if none is active.
pub fn wait_any(engine: &Engine, requests: &mut impl Requests) -> Result<Option<usize>> {
    engine.wait_until(|| first_complete(requests).transpose())?
}

/// `MPI_Testany`: what [`wait_any`] gives, or `None` if that would have to wait.
pub fn test_any(engine: &Engine, requests: &mut impl Requests) -> Result<Option<Option<usize>>> {
    engine.progress();
    first_complete(requests)
}

/// `MPI_Testall`: whether all can be finished without waiting.
pub fn test_all(engine: &Engine, requests: &mut impl Requests) -> Result<bool> {
    engine.progress();
    for index in 0..requests.count() {
        if requests.progress(index)? == Progress::Pending {
            return Ok(false);
        }
    }
    Ok(true)
}

/// `MPI_Testsome`, or `MPI_Waitsome` if it `waits`. It calls `finish` for each complete request,
/// and returns their number, or `None` if none is active.
pub fn complete_some<R: Requests>(
    engine: &Engine,
    requests: &mut R,
    waits: bool,
    mut finish: impl FnMut(&mut R, usize) -> Result<()>,
) -> Result<Option<usize>> {
    engine.progress();
    if waits {
        wait_any(engine, requests)?;
    }
    let (mut complete, mut any_active) = (0, false);
    for index in 0..requests.count() {
        let progress = requests.progress(index)?;
        any_active |= progress != Progress::Inactive;
        if progress == Progress::Complete {
            finish(requests, index)?;
            complete += 1;
        }
    }
    Ok(any_active.then_some(complete))
}
