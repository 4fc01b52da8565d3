//! What happens around every exported function.

use crate::objects::errhandlers;
use crate::p2p::probe::Message;
use crate::prelude::*;
use crate::request::Request;
use crate::{runtime, system};

/// Runs the function called `name`, and turns its result into an error code. Unless it may be
/// called at `anytime`, MPI must be running.
#[inline(always)]
pub fn call(
    name: &'static &'static str,
    anytime: bool,
    owner: usize,
    body: impl FnOnce() -> Result<(), Failure>,
) -> i32 {
    let run = || {
        if !anytime && !runtime::is_active() {
            return refuse(name, owner);
        }
        let _call = (!anytime).then(|| runtime::engine().enter(name));
        system::faults::note_call(name);
        match body() {
            Ok(()) => MPI_SUCCESS,
            // Most functions fail in no other way, and then link none of the others.
            Err(Failure::Here(error)) if system::LINKS_ON_USE => fail_here(name, owner, &error),
            Err(failure) => fail(name, owner, failure),
        }
    };
    system::catch_panic(run, |error| fail(name, owner, error.into()))
}

/// Runs a function as far as its fast path. If this returns false, nothing has happened and
/// [`call`] follows.
#[inline(always)]
pub fn first_attempt(body: impl FnOnce() -> Result<()>) -> bool {
    system::HAS_FAST_PATHS && runtime::is_active() && body().is_ok()
}

#[cold]
#[inline(never)]
fn refuse(name: &'static &'static str, owner: usize) -> i32 {
    fail_here(name, owner, &runtime::not_running())
}

#[cold]
#[inline(never)]
fn fail_here(name: &'static &'static str, owner: usize, error: &Error) -> i32 {
    raise(&error.in_call(name), owner)
}

#[cold]
#[inline(never)]
fn fail(name: &'static &'static str, owner: usize, failure: Failure) -> i32 {
    match failure {
        Failure::Here(error) => fail_here(name, owner, &error),
        Failure::On(owner, error) => errhandlers::raise(&error.in_call(name), owner.number()),
        Failure::InStatus(owner, error) => {
            errhandlers::raise(&error.in_call(name), owner.number());
            MPI_ERR_IN_STATUS
        }
        Failure::Code(Code(code)) => code,
    }
}

/// An error with a request or a message goes to the object that it was started on.
fn raise(error: &Error, owner: usize) -> i32 {
    let started_on = (MPI_Request::table().get(owner).map(Request::owner))
        .or_else(|| MPI_Message::table().get(owner).map(Message::owner));
    errhandlers::raise(error, started_on.unwrap_or(owner))
}

/// The body of a function that only hosts have.
#[cfg(not(feature = "host"))]
pub fn unsupported(name: &'static str, owner: usize) -> i32 {
    let _call = runtime::is_active().then(|| runtime::engine().enter(name));
    errhandlers::link();
    let error = Error::new(
        ErrorClass::UnsupportedOperation,
        "HT does not implement this function",
    );
    raise(&error.in_call(name), owner)
}
