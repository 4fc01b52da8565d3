//! How an entry with a fast path is called.

use crate::engine::Engine;
use crate::{Error, ErrorClass, Result};

/// How far a call of an entry may go, and who puts its name in the status line.
///
/// The C library compiles a function once with `FastPath`, which leaves nothing in it that needs a
/// stack frame, and once with `Entered`, to run if the first has failed.
#[derive(Clone, Copy)]
pub enum Attempt {
    /// It fails where the fast path ends, and has then done nothing.
    FastPath,
    /// The caller has entered a call, or names none.
    Entered,
    /// Past the fast path, the entry enters the call of this name.
    Named(&'static str),
}

impl Attempt {
    /// Whether it is the first of the two. Unlike a derived comparison, this always folds away.
    #[inline(always)]
    pub fn is_fast_path(self) -> bool {
        matches!(self, Self::FastPath)
    }

    /// Fails if this attempt is not to go on.
    #[inline(always)]
    pub fn leave_fast_path(self) -> Result<()> {
        match self {
            Self::FastPath => Err(Error::new(ErrorClass::Intern, "no fast path")),
            _ => Ok(()),
        }
    }

    /// Runs the `rest` of an entry, after its fast path.
    #[inline(always)]
    pub(super) fn go_on<T>(self, engine: &Engine, rest: impl FnOnce() -> Result<T>) -> Result<T> {
        self.leave_fast_path()?;
        let name = match self {
            Self::Named(name) => Some(name),
            _ => None,
        };
        let _call = name.map(|name| engine.enter(name));
        out_of_line(rest).map_err(|error| name.map_or(error, |name| error.in_call(name)))
    }
}

/// A board has no fast path, and inlining leaves out the code for datatypes that it does not use.
#[cfg_attr(feature = "shm", inline(never))]
#[cfg_attr(not(feature = "shm"), inline(always))]
pub(super) fn out_of_line<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    body()
}
