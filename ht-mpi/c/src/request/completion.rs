//! Waiting for requests and testing them (MPI 5.0, sections 3.7.3 to 3.7.6).

use core::cell::Cell;

use super::{Outcome, Progress, Request, finish, finish_if_whole};
use crate::arguments::{FromC, Span};
use crate::prelude::*;
use crate::runtime::engine;

type Done = Result<(), Failure>;

/// Requests that are finished as they complete, or only looked at.
#[derive(Clone, Copy)]
enum Requests<'a> {
    Finish(&'a [Cell<MPI_Request>]),
    Peek(&'a [MPI_Request]),
}

impl<'a> Requests<'a> {
    #[inline]
    fn finishing(handles: &'a mut [MPI_Request]) -> Self {
        Self::Finish(Cell::from_mut(handles).as_slice_of_cells())
    }

    #[inline]
    fn len(self) -> usize {
        match self {
            Self::Finish(handles) => handles.len(),
            Self::Peek(handles) => handles.len(),
        }
    }

    #[inline]
    fn get(self, index: usize) -> Result<Option<&'static Request>> {
        let handle = match self {
            Self::Finish(handles) => handles[index].get(),
            Self::Peek(handles) => handles[index],
        };
        (handle != MPI_REQUEST_NULL)
            .then(|| handle.object("request"))
            .transpose()
    }

    fn progress(self, index: usize) -> Result<Progress> {
        Ok(self
            .get(index)?
            .map_or(Progress::Inactive, Request::progress))
    }

    /// What became of a request that is not pending.
    fn outcome(self, index: usize) -> Result<Outcome> {
        Ok(match (self.get(index)?, self) {
            (None, _) => Outcome::EMPTY,
            (_, Self::Finish(handles)) => finish(&handles[index])?,
            (Some(request), Self::Peek(_)) => request.peek(),
        })
    }

    /// The first complete request; `Some(None)` if none is active; `None` if all must be awaited.
    fn first_complete(self) -> Result<Option<Option<usize>>> {
        let mut otherwise = Some(None);
        for index in 0..self.len() {
            match self.progress(index)? {
                Progress::Complete => return Ok(Some(Some(index))),
                Progress::Pending => otherwise = None,
                Progress::Inactive => {}
            }
        }
        Ok(otherwise)
    }

    fn await_first(self) -> Result<Option<usize>> {
        engine().wait_until(|| self.first_complete().transpose())?
    }

    fn report_any(self, found: Option<usize>, index: Out<i32>, status: StatusOut) -> Done {
        index.set(found.map_or(MPI_UNDEFINED, |found| found as i32));
        found
            .map_or(Ok(Outcome::EMPTY), |found| self.outcome(found))?
            .report(status)
    }

    fn test_any(self, index: Out<i32>, flag: Out<i32>, status: StatusOut) -> Done {
        engine().progress();
        let found = self.first_complete()?;
        flag.set(found.is_some().into());
        index.set(MPI_UNDEFINED);
        found.map_or(Ok(()), |found| self.report_any(found, index, status))
    }

    fn test_all(self, flag: Out<i32>, mut statuses: Statuses) -> Done {
        engine().progress();
        flag.set(0);
        for index in 0..self.len() {
            if self.progress(index)? == Progress::Pending {
                return Ok(());
            }
        }
        flag.set(1);
        for index in 0..self.len() {
            statuses.push(self.outcome(index)?);
        }
        statuses.result()
    }

    fn report_some(self, outcount: Out<i32>, indices: &mut [i32], mut statuses: Statuses) -> Done {
        let mut any_active = false;
        for index in 0..self.len() {
            let progress = self.progress(index)?;
            any_active |= progress != Progress::Inactive;
            if progress == Progress::Complete {
                indices[statuses.len] = index as i32;
                statuses.push(self.outcome(index)?);
            }
        }
        outcount.set(if any_active {
            statuses.len as i32
        } else {
            MPI_UNDEFINED
        });
        statuses.result()
    }
}

/// The program's array of statuses, or `MPI_STATUSES_IGNORE`, as it is filled.
pub struct Statuses {
    start: *mut MPI_Status,
    len: usize,
    first_failure: Option<(Held, Error)>,
}

impl FromC<Span<*mut MPI_Status>> for Statuses {
    #[inline]
    unsafe fn from_c(span: Span<*mut MPI_Status>, name: &'static str) -> Result<Self> {
        Ok(Self {
            // SAFETY: the pointer is only copied.
            start: unsafe { FromC::from_c(span, name) }?,
            len: 0,
            first_failure: None,
        })
    }
}

impl Statuses {
    #[inline]
    fn at(&self, index: usize) -> StatusOut<'_> {
        // SAFETY: the array has a status for each request, and each is pushed once at most.
        (!self.start.is_null()).then(|| unsafe { &*self.start.add(index).cast() })
    }

    #[inline(always)]
    fn push(&mut self, outcome: Outcome) {
        outcome.write_status(self.at(self.len));
        if outcome.result.is_err() || self.first_failure.is_some() {
            self.set_error(outcome.owner, outcome.result.err());
        }
        self.len += 1;
    }

    /// Once one request has failed, every status gets its error field.
    #[cold]
    fn set_error(&mut self, owner: Held, error: Option<Error>) {
        let from = if self.first_failure.is_some() {
            self.len
        } else {
            0
        };
        self.first_failure = self
            .first_failure
            .take()
            .or(error.map(|error| (owner, error)));
        for index in from..=self.len {
            let error = error.filter(|_| index == self.len);
            let error = error.map_or(MPI_SUCCESS, |error| crate::error_codes::record(&error));
            if let Some(status) = self.at(index) {
                status.update(|status| MPI_Status { error, ..status });
            }
        }
    }

    #[inline]
    fn result(self) -> Done {
        (self.first_failure).map_or(Ok(()), |(owner, error)| {
            Err(Failure::InStatus(owner, error))
        })
    }
}

pub fn MPI_Wait(request: Out<MPI_Request>, status: StatusOut) -> Done {
    if finish_if_whole(request, status) {
        return Ok(());
    }
    finish(request)?.report(status)
}

pub fn MPI_Waitall(
    _count: i32,
    array_of_requests: &mut [MPI_Request],
    mut array_of_statuses: Statuses,
) -> Done {
    for request in array_of_requests {
        let (request, statuses) = (Cell::from_mut(request), &mut array_of_statuses);
        if statuses.first_failure.is_none() && finish_if_whole(request, statuses.at(statuses.len)) {
            statuses.len += 1;
        } else {
            statuses.push(finish(request)?);
        }
    }
    array_of_statuses.result()
}

pub fn MPI_Waitany(
    _count: i32,
    array_of_requests: &mut [MPI_Request],
    index: Out<i32>,
    status: StatusOut,
) -> Done {
    let requests = Requests::finishing(array_of_requests);
    requests.report_any(requests.await_first()?, index, status)
}

pub fn MPI_Waitsome(
    _incount: i32,
    array_of_requests: &mut [MPI_Request],
    outcount: Out<i32>,
    array_of_indices: &mut [i32],
    array_of_statuses: Statuses,
) -> Done {
    let requests = Requests::finishing(array_of_requests);
    engine().progress();
    requests.await_first()?;
    requests.report_some(outcount, array_of_indices, array_of_statuses)
}

pub fn MPI_Test(request: Out<MPI_Request>, flag: Out<i32>, status: StatusOut) -> Done {
    Requests::Finish(core::slice::from_ref(request)).test_any(&Cell::new(0), flag, status)
}

pub fn MPI_Testany(
    _count: i32,
    array_of_requests: &mut [MPI_Request],
    index: Out<i32>,
    flag: Out<i32>,
    status: StatusOut,
) -> Done {
    Requests::finishing(array_of_requests).test_any(index, flag, status)
}

pub fn MPI_Testall(
    _count: i32,
    array_of_requests: &mut [MPI_Request],
    flag: Out<i32>,
    array_of_statuses: Statuses,
) -> Done {
    Requests::finishing(array_of_requests).test_all(flag, array_of_statuses)
}

pub fn MPI_Testsome(
    _incount: i32,
    array_of_requests: &mut [MPI_Request],
    outcount: Out<i32>,
    array_of_indices: &mut [i32],
    array_of_statuses: Statuses,
) -> Done {
    engine().progress();
    Requests::finishing(array_of_requests).report_some(
        outcount,
        array_of_indices,
        array_of_statuses,
    )
}

pub fn MPI_Request_get_status(request: MPI_Request, flag: Out<i32>, status: StatusOut) -> Done {
    Requests::Peek(&[request]).test_any(&Cell::new(0), flag, status)
}

pub fn MPI_Request_get_status_any(
    _count: i32,
    array_of_requests: &[MPI_Request],
    index: Out<i32>,
    flag: Out<i32>,
    status: StatusOut,
) -> Done {
    Requests::Peek(array_of_requests).test_any(index, flag, status)
}

pub fn MPI_Request_get_status_all(
    _count: i32,
    array_of_requests: &[MPI_Request],
    flag: Out<i32>,
    array_of_statuses: Statuses,
) -> Done {
    Requests::Peek(array_of_requests).test_all(flag, array_of_statuses)
}

pub fn MPI_Request_get_status_some(
    _incount: i32,
    array_of_requests: &[MPI_Request],
    outcount: Out<i32>,
    array_of_indices: &mut [i32],
    array_of_statuses: Statuses,
) -> Done {
    engine().progress();
    Requests::Peek(array_of_requests).report_some(outcount, array_of_indices, array_of_statuses)
}
