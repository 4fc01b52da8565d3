//! Waiting for requests and testing them (MPI 5.0, sections 3.7.3 to 3.7.6).

use core::cell::Cell;

use ht_mpi::internal::ops::{self, Progress};

use super::{Failed, Request, finish, report_inactive};
use crate::arguments::{FromC, Span};
use crate::prelude::*;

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
    fn get(self, index: usize) -> Result<Option<&'static Request>> {
        let handle = match self {
            Self::Finish(handles) => handles[index].get(),
            Self::Peek(handles) => handles[index],
        };
        (handle != MPI_REQUEST_NULL)
            .then(|| handle.object("request"))
            .transpose()
    }

    /// Writes the status of a request that is not pending.
    fn report(self, index: usize, status: StatusOut) -> Result<Failed> {
        match (self, self.get(index)?) {
            (Self::Finish(handles), _) => finish(&handles[index], status),
            (_, Some(request)) => Ok(request.report(request.raw.peek(engine()), status)),
            (_, None) => Ok(report_inactive(status)),
        }
    }

    fn report_any(self, found: Option<usize>, index: Out<i32>, status: StatusOut) -> Done {
        index.set(found.map_or(MPI_UNDEFINED, |found| found as i32));
        done(match found {
            Some(found) => self.report(found, status)?,
            None => report_inactive(status),
        })
    }

    fn test_any(mut self, index: Out<i32>, flag: Out<i32>, status: StatusOut) -> Done {
        let found = ops::test_any(engine(), &mut self)?;
        flag.set(found.is_some().into());
        index.set(MPI_UNDEFINED);
        found.map_or(Ok(()), |found| self.report_any(found, index, status))
    }

    fn test_all(mut self, flag: Out<i32>, mut statuses: Statuses) -> Done {
        flag.set(0);
        if ops::test_all(engine(), &mut self)? {
            flag.set(1);
            for index in 0..ops::Requests::count(&self) {
                statuses.push(|status| self.report(index, status))?;
            }
        }
        statuses.result()
    }

    fn report_some(
        mut self,
        waits: bool,
        outcount: Out<i32>,
        indices: &mut [i32],
        mut statuses: Statuses,
    ) -> Done {
        let count = ops::complete_some(engine(), &mut self, waits, |requests, index| {
            indices[statuses.len] = index as i32;
            statuses.push(|status| requests.report(index, status))
        })?;
        outcount.set(count.map_or(MPI_UNDEFINED, |count| count as i32));
        statuses.result()
    }
}

impl ops::Requests for Requests<'_> {
    fn count(&self) -> usize {
        match self {
            Self::Finish(handles) => handles.len(),
            Self::Peek(handles) => handles.len(),
        }
    }

    fn progress(&mut self, index: usize) -> Result<Progress> {
        Ok((self.get(index)?).map_or(Progress::Inactive, |it| it.raw.progress(engine())))
    }
}

#[inline(always)]
fn done(failed: Failed) -> Done {
    failed.map_or(Ok(()), |(owner, error)| Err(Failure::On(owner, error)))
}

/// The program's array of statuses, or `MPI_STATUSES_IGNORE`, as it is filled.
pub struct Statuses {
    start: *mut MPI_Status,
    len: usize,
    first_failure: Failed,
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
    fn push(&mut self, report: impl FnOnce(StatusOut) -> Result<Failed>) -> Result<()> {
        let failed = report(self.at(self.len))?;
        if failed.is_some() || self.first_failure.is_some() {
            self.set_error(failed);
        }
        self.len += 1;
        Ok(())
    }

    /// Once one request has failed, every status gets its error field.
    #[cold]
    fn set_error(&mut self, failed: Failed) {
        let error = failed.as_ref().map(|(_, error)| *error);
        let from = self.first_failure.as_ref().map_or(0, |_| self.len);
        self.first_failure = self.first_failure.take().or(failed);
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
    done(finish(request, status)?)
}

pub fn MPI_Waitall(
    _count: i32,
    array_of_requests: &mut [MPI_Request],
    mut array_of_statuses: Statuses,
) -> Done {
    for request in array_of_requests {
        array_of_statuses.push(
            #[inline(always)]
            |status| finish(Cell::from_mut(request), status),
        )?;
    }
    array_of_statuses.result()
}

pub fn MPI_Waitany(
    _count: i32,
    array_of_requests: &mut [MPI_Request],
    index: Out<i32>,
    status: StatusOut,
) -> Done {
    let mut requests = Requests::finishing(array_of_requests);
    let found = ops::wait_any(engine(), &mut requests)?;
    requests.report_any(found, index, status)
}

pub fn MPI_Waitsome(
    _incount: i32,
    array_of_requests: &mut [MPI_Request],
    outcount: Out<i32>,
    array_of_indices: &mut [i32],
    array_of_statuses: Statuses,
) -> Done {
    let requests = Requests::finishing(array_of_requests);
    requests.report_some(true, outcount, array_of_indices, array_of_statuses)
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
    let requests = Requests::finishing(array_of_requests);
    requests.report_some(false, outcount, array_of_indices, array_of_statuses)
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
    let requests = Requests::Peek(array_of_requests);
    requests.report_some(false, outcount, array_of_indices, array_of_statuses)
}
