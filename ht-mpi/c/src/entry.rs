//! What happens around every exported function.

use crate::held::Held;
use crate::prelude::*;
use crate::{errhandler, runtime};

/// How a call fails. Most implementations return an [`Error`], which becomes one.
pub enum Failure {
    /// For the handler of the call's communicator, window, file or session.
    Here(Error),
    /// For the handler of this object, such as a request's communicator.
    On(Held, Error),
    /// The first failure among several requests, each of whose statuses has its code.
    InStatus(Held, Error),
    Code(Code),
}

/// A code for the program, which no error handler is to see.
pub struct Code(pub i32);

impl From<Error> for Failure {
    #[inline]
    fn from(error: Error) -> Self {
        Self::Here(error)
    }
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self::Code(code)
    }
}

/// Runs the function called `name`, and turns its result into an error code. Unless it may be
/// called at `anytime`, MPI must be running. One that `names_itself` has a fast path, which leaves
/// the status line alone.
#[inline(always)]
pub fn call(
    name: &'static &'static str,
    anytime: bool,
    names_itself: bool,
    owner: usize,
    body: impl FnOnce() -> Result<(), Failure>,
) -> i32 {
    let run = || {
        if !anytime && !runtime::is_active() {
            return fail(name, owner, runtime::not_running().into());
        }
        if names_itself {
            return body().map_or_else(|it| enter_and_fail(name, owner, it), |()| MPI_SUCCESS);
        }
        let _call = (!anytime).then(|| runtime::engine().enter(name));
        #[cfg(feature = "host")]
        ht_host::internal::faults::note_call(name);
        match body() {
            Ok(()) => MPI_SUCCESS,
            Err(failure) => fail(name, owner, failure),
        }
    };
    #[cfg(feature = "host")]
    return std::panic::catch_unwind(core::panic::AssertUnwindSafe(run)).unwrap_or_else(|_| {
        fail(
            name,
            owner,
            Error::new(ErrorClass::Intern, "HT panicked").into(),
        )
    });
    #[cfg(not(feature = "host"))]
    run()
}

/// Tries the short way of a function, which cannot fail and does not wait, so it leaves the rank's
/// status line alone. If this returns false, nothing has happened and [`call`] follows.
#[cfg(feature = "host")]
#[inline(always)]
pub fn quick(body: impl FnOnce() -> Option<()>) -> bool {
    runtime::is_active() && body().is_some()
}

#[cold]
#[inline(never)]
fn enter_and_fail(name: &'static &'static str, owner: usize, failure: Failure) -> i32 {
    let _call = runtime::engine().enter(name);
    fail(name, owner, failure)
}

#[cold]
#[inline(never)]
fn fail(name: &'static &'static str, owner: usize, failure: Failure) -> i32 {
    match failure {
        Failure::Here(error) => errhandler::raise(&error.in_call(name), owner),
        Failure::On(owner, error) => errhandler::raise(&error.in_call(name), owner.number()),
        Failure::InStatus(owner, error) => {
            errhandler::raise(&error.in_call(name), owner.number());
            MPI_ERR_IN_STATUS
        }
        Failure::Code(Code(code)) => code,
    }
}

/// The body of a function that has no implementation.
pub fn unsupported(name: &'static str, owner: usize) -> i32 {
    let _call = runtime::is_active().then(|| runtime::engine().enter(name));
    let error = Error::new(
        ErrorClass::UnsupportedOperation,
        "HT does not implement this function",
    );
    errhandler::raise(&error.in_call(name), owner)
}
