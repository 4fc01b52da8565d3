//! The error of every fallible call.

use std::fmt;

use opencl3::error_codes::{ClError, error_text};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a transfer failed.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// HT refused or failed.
    #[error(transparent)]
    Mpi(#[from] ht_mpi::Error),
    /// An OpenCL call or command failed with this code.
    #[error("OpenCL failed: {} ({})", error_text(*.0), .0)]
    OpenCl(i32),
}

impl Error {
    pub(crate) fn in_call(self, call: &'static str) -> Self {
        match self {
            Self::Mpi(error) => Self::Mpi(error.in_call(call)),
            other => other,
        }
    }
}

impl From<ClError> for Error {
    fn from(ClError(code): ClError) -> Self {
        Self::OpenCl(code)
    }
}

// `fn main() -> Result<()>` and `unwrap` print this form, so it reads as a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mpi(error) => fmt::Debug::fmt(error, f),
            other => fmt::Display::fmt(other, f),
        }
    }
}
