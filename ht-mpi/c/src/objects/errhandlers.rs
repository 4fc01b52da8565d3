//! Which error handler each object has, and raising an error on one.

use core::mem::{replace, transmute};

use super::counted::Counted;
use super::held::Held;
use super::session::session_of;
use super::*;
use crate::system::Optional;
use crate::{error_codes, runtime};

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

/// The handlers of all four kinds of object, whose handles are passed alike.
type Function = unsafe extern "C" fn(*mut usize, *mut i32, ...);

static HANDLERS: Counted<(Kind, Function)> = Counted::new(Kind::Errhandler);

fn find(number: usize) -> Option<(Kind, Function)> {
    HANDLERS.with(number, |handler| *handler)
}

/// A handler for objects of one kind, whose handles are `H`s.
pub fn create<H: Handle>(
    function: unsafe extern "C" fn(*mut H, *mut i32, ...),
) -> Result<MPI_Errhandler> {
    // SAFETY: only the type of the handle differs, and that is a `usize` inside.
    let function = unsafe { transmute::<*const (), Function>(function as *const ()) };
    HANDLERS.insert((H::KIND, function)).map(MPI_Errhandler)
}

/// Checks that `handler` can serve an object of this kind, or any kind if there is none.
pub fn check(handler: MPI_Errhandler, kind: Option<Kind>) -> Result<()> {
    let class = ErrorClass::Errhandler;
    match (handler, find(handler.0)) {
        (MPI_ERRORS_ARE_FATAL | MPI_ERRORS_ABORT | MPI_ERRORS_RETURN, _) => Ok(()),
        (_, None) => Err(handle::invalid(
            class,
            "errhandler",
            handler.0,
            handler == MPI_ERRHANDLER_NULL,
        )),
        (_, Some((made_for, _))) if kind.is_none_or(|kind| kind == made_for) => Ok(()),
        _ => Err(Error::new(
            class,
            "the handler is for another kind of object",
        )),
    }
}

/// The handler that a new object starts with, or the null handle if its kind has none.
#[inline]
pub fn default_for(kind: Kind) -> MPI_Errhandler {
    match kind {
        Kind::Comm | Kind::Win | Kind::Session => MPI_ERRORS_ARE_FATAL,
        Kind::File => of(MPI_FILE_NULL.0),
        _ => MPI_ERRHANDLER_NULL,
    }
}

fn assigned(owner: usize) -> Option<MPI_Errhandler> {
    extras::find(owner, |extras| Some(extras.errhandler)).filter(|&h| h != MPI_ERRHANDLER_NULL)
}

pub fn of(owner: usize) -> MPI_Errhandler {
    match assigned(owner) {
        Some(handler) => handler,
        None if owner == MPI_FILE_NULL.0 => MPI_ERRORS_RETURN,
        None => MPI_ERRORS_ARE_FATAL,
    }
}

/// Sets the handler of the object numbered `owner`, unchecked.
pub fn assign(owner: usize, handler: MPI_Errhandler) -> Result<()> {
    link();
    let old = extras::update(owner, |extras| Ok(replace(&mut extras.errhandler, handler)))?;
    retain(handler);
    release(old);
    Ok(())
}

/// Gives a new communicator the handler of the one that it was made from.
pub fn inherit(parent: MPI_Comm, child: MPI_Comm) -> Result<()> {
    assign(child.0, of(parent.0))
}

pub fn retain(handler: MPI_Errhandler) {
    HANDLERS.retain(handler.0);
}

pub fn release(handler: MPI_Errhandler) {
    HANDLERS.release(handler.0);
}

/// Every error is fatal until the program has set or passed a handler, or used a file.
static RAISE: Optional<fn(&Error, usize) -> i32> =
    Optional::new(|error, _| runtime::fail(error), raise_on_handler);

#[inline(always)]
pub fn link() {
    RAISE.link(raise_on_handler);
    crate::system::starting::link();
}

/// Calls the handler of the object numbered `owner`, and returns the code for the program. For a
/// group that is its session's. A call that makes an object with no parent gives the number of the
/// handler that it was passed.
#[cold]
#[inline(never)]
pub fn raise(error: &Error, owner: usize) -> i32 {
    RAISE.get()(error, owner)
}

fn raise_on_handler(error: &Error, owner: usize) -> i32 {
    let (code, passed) = (error_codes::record(error), MPI_Errhandler(owner));
    if error.class() != ErrorClass::Errhandler && check(passed, None).is_ok() {
        let object = match find(owner) {
            Some((Kind::Session, _)) => MPI_SESSION_NULL.0,
            _ => MPI_COMM_NULL.0,
        };
        return invoke(passed, object, error, code);
    }
    let owner = (MPI_Group::table().get(owner)).map_or(owner, |_| session_of(owner).0);
    let owner = match assigned(owner) {
        Some(_) => owner,
        None if owner == MPI_COMM_WORLD.0 || owner == MPI_FILE_NULL.0 => owner,
        None if error.class() == ErrorClass::File => MPI_FILE_NULL.0,
        None if assigned(MPI_COMM_SELF.0).is_some() => MPI_COMM_SELF.0,
        // Before MPI-4 an error with no object went here, and older programs set only this one.
        None => MPI_COMM_WORLD.0,
    };
    invoke(of(owner), owner, error, code)
}

/// Calls `handler` for `owner`, and returns `code`.
pub fn invoke(handler: MPI_Errhandler, mut owner: usize, error: &Error, code: i32) -> i32 {
    match find(handler.0) {
        // SAFETY: the program gave this function as a handler.
        Some((_, function)) => unsafe { function(&mut owner, &mut { code }) },
        None if handler == MPI_ERRORS_RETURN => {}
        None => runtime::fail(error),
    }
    code
}
