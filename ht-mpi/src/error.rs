//! The error of every fallible call.

mod cause;
mod class;
#[cfg(feature = "dynamic-processes")]
mod host;
#[allow(unsafe_code)]
mod packed;
mod transport;

use core::fmt;

pub(crate) use cause::Cause;
pub use class::ErrorClass;
pub use packed::Error;

/// The result of a call that can fail.
pub type Result<T, E = Error> = core::result::Result<T, E>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(call) = self.call() {
            write!(f, "{call}: ")?;
        }
        write!(f, "{}: {}", self.class().meaning(), self.cause())?;
        if let Some(value) = self.value() {
            write!(f, " = {value}")?;
        }
        if let Some(peer) = self.peer() {
            write!(f, " (peer rank {peer})")?;
        }
        Ok(())
    }
}

// `fn main() -> Result<()>` and `unwrap` print this form, so it reads as a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} [{}]", self.class().name())
    }
}

impl core::error::Error for Error {}

#[cfg(feature = "defmt")]
impl defmt::Format for Error {
    fn format(&self, f: defmt::Formatter<'_>) {
        if let Some(call) = self.call() {
            defmt::write!(f, "{=str}: ", call);
        }
        defmt::write!(f, "{}: {=str}", self.class(), self.cause());
        if let Some(value) = self.value() {
            defmt::write!(f, " = {=isize}", value);
        }
        if let Some(peer) = self.peer() {
            defmt::write!(f, " (peer rank {=usize})", peer);
        }
    }
}

impl Error {
    pub(crate) const OUTSIDE_REGION: Self = Self::new(
        ErrorClass::Intern,
        "a peer's part of the window is outside the region",
    );

    #[inline(always)]
    pub(crate) fn no_window_memory(bytes: usize) -> Self {
        let cause = "window memory (window_size) has no room: bytes";
        Self::argument(ErrorClass::NoMem, cause, bytes)
    }
}
