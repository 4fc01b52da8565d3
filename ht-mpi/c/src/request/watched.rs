//! Collectives whose starts and ends the Fortran binding must hear of, whichever language causes them.

#![cfg(feature = "host")]

use core::cell::Cell;
use core::mem::replace;

use super::completion::MPI_Wait;
use super::persistent::MPI_Start;
use super::{Ending, MPI_Request_free, Operation, Progress, Request};
use crate::prelude::*;

/// As `ht_event` in the Fortran binding's `services.h`.
#[repr(C)]
pub enum Event {
    Starting,
    Complete,
    Freed,
}

pub type Watcher = extern "C" fn(state: *mut u8, event: Event);

struct Watched {
    /// Null once it is finished, unless it is persistent.
    inner: Locked<MPI_Request>,
    is_persistent: bool,
    /// Whether the watcher has yet to hear that it is complete.
    is_awaited: Locked<bool>,
    watcher: Watcher,
    state: *mut u8,
}

/// Replaces a new request by one that behaves alike, and tells `watcher` what happens to it.
pub fn watch(place: Out<MPI_Request>, watcher: Watcher, state: *mut u8) -> Result<()> {
    let inner = place.get().object("request")?;
    let is_persistent = inner.operation().is_some_and(Operation::is_persistent);
    let watched = Watched {
        inner: Locked::new(place.get()),
        is_persistent,
        is_awaited: Locked::new(!is_persistent),
        watcher,
        state,
    };
    super::hand_out_operation(place, inner.owner(), watched)
}

impl Watched {
    fn inner(&self) -> Option<&Request> {
        self.inner.with(|handle| *handle).find()
    }

    fn call(&self, function: fn(Out<MPI_Request>) -> Result<(), Failure>) -> Result<()> {
        let handle = Cell::new(self.inner.with(|handle| *handle));
        let outcome = function(&handle);
        self.inner.with(|inner| *inner = handle.get());
        match outcome {
            Err(Failure::Here(error) | Failure::On(_, error)) => Err(error),
            _ => Ok(()),
        }
    }
}

impl Operation for Watched {
    fn progress(&self) -> Progress {
        self.inner().map_or(Progress::Inactive, Request::progress)
    }

    fn ending(&self) -> Ending {
        if self.is_awaited.with(|awaited| replace(awaited, false)) {
            (self.watcher)(self.state, Event::Complete);
        }
        let outcome = self.inner().map(Request::peek);
        outcome.map_or((MPI_Status::EMPTY, Ok(())), |it| (it.status, it.result))
    }

    fn release(&self) -> Result<()> {
        match self.progress() {
            Progress::Complete => self.call(|request| MPI_Wait(request, None)),
            _ => Ok(()),
        }
    }

    fn is_persistent(&self) -> bool {
        self.is_persistent
    }

    fn start(&self) -> Result<()> {
        (self.watcher)(self.state, Event::Starting);
        self.is_awaited.with(|awaited| *awaited = true);
        self.call(MPI_Start)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        // An operation that goes on still uses the watcher's memory.
        let goes_on = self.progress() == Progress::Pending;
        if self.inner().is_some() {
            _ = self.call(MPI_Request_free);
        }
        if !goes_on {
            (self.watcher)(self.state, Event::Freed);
        }
    }
}
