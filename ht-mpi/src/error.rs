//! The error of every fallible call.

mod class;
mod transport;

use core::fmt;
use core::ptr::NonNull;

pub use class::ErrorClass;

/// The result of a call that can fail.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a call failed: a class, a cause, and where known a value, the call and the peer.
///
/// It is `Copy` and owns no memory, so making one cannot fail.
// Every `?` moves one, so the two texts are kept as thin pointers with one-byte lengths.
#[derive(Clone, Copy)]
pub struct Error {
    cause: NonNull<u8>,
    call: NonNull<u8>,
    value: isize,
    peer: u32,
    cause_len: u8,
    call_len: u8,
    class: ErrorClass,
    has_value: bool,
}

// SAFETY: the pointers stand for `&'static str`s.
unsafe impl Send for Error {}
// SAFETY: as above.
unsafe impl Sync for Error {}

const NO_PEER: u32 = u32::MAX;

/// A text as a pointer and a length, cut at a character boundary to 255 bytes.
const fn split(text: &'static str) -> (NonNull<u8>, u8) {
    let len = text.floor_char_boundary(u8::MAX as usize);
    (NonNull::from_ref(text).cast(), len as u8)
}

impl Error {
    /// An error with a fixed reason: `Error::new(ErrorClass::Type, "datatype is not committed")`.
    #[inline]
    pub const fn new(class: ErrorClass, reason: &'static str) -> Self {
        let (cause, cause_len) = split(reason);
        Self {
            cause,
            call: NonNull::dangling(),
            value: 0,
            peer: NO_PEER,
            cause_len,
            call_len: 0,
            class,
            has_value: false,
        }
    }

    /// An error about a value: `Error::argument(ErrorClass::Count, "count", -1)` reads
    /// "invalid count: count = -1". A value that does not fit an `isize` is left out.
    #[inline]
    pub fn argument(class: ErrorClass, name: &'static str, value: impl TryInto<isize>) -> Self {
        let value = value.try_into().ok();
        Self {
            value: value.unwrap_or(0),
            has_value: value.is_some(),
            ..Self::new(class, name)
        }
    }

    /// Names the call that failed, replacing an earlier name.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub const fn in_call(mut self, call: &'static str) -> Self {
        (self.call, self.call_len) = split(call);
        self
    }

    /// Names the other rank involved.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub fn with_peer(mut self, rank: impl TryInto<u32>) -> Self {
        self.peer = rank.try_into().unwrap_or(NO_PEER);
        self
    }

    /// Changes the class and keeps the cause.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub const fn with_class(mut self, class: ErrorClass) -> Self {
        self.class = class;
        self
    }

    /// The standard's class for this error.
    pub const fn class(&self) -> ErrorClass {
        self.class
    }

    /// The reason, or the name of the value at fault.
    pub fn cause(&self) -> &'static str {
        // SAFETY: both come from one call of `split`.
        unsafe { join(self.cause, self.cause_len) }
    }

    /// The value at fault.
    pub fn value(&self) -> Option<isize> {
        self.has_value.then_some(self.value)
    }

    /// The call that failed.
    pub fn call(&self) -> Option<&'static str> {
        // SAFETY: both come from one call of `split`.
        (self.call_len != 0).then(|| unsafe { join(self.call, self.call_len) })
    }

    /// The other rank involved.
    pub fn peer(&self) -> Option<usize> {
        (self.peer != NO_PEER).then_some(self.peer as usize)
    }
}

/// # Safety
/// The arguments are a result of `split`.
unsafe fn join(start: NonNull<u8>, len: u8) -> &'static str {
    // SAFETY: they describe a prefix of a `&'static str` that ends at a character boundary.
    unsafe { str::from_utf8_unchecked(core::slice::from_raw_parts(start.as_ptr(), len.into())) }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        let parts = |e: &Self| (e.class, e.cause(), e.value(), e.call(), e.peer);
        parts(self) == parts(other)
    }
}

impl Eq for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(call) = self.call() {
            write!(f, "{call}: ")?;
        }
        write!(f, "{}: {}", self.class.meaning(), self.cause())?;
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
        write!(f, "{self} [{}]", self.class.name())
    }
}

impl core::error::Error for Error {}

#[cfg(feature = "defmt")]
impl defmt::Format for Error {
    fn format(&self, f: defmt::Formatter<'_>) {
        if let Some(call) = self.call() {
            defmt::write!(f, "{=str}: ", call);
        }
        defmt::write!(f, "{}: {=str}", self.class, self.cause());
        if let Some(value) = self.value() {
            defmt::write!(f, " = {=isize}", value);
        }
        if let Some(peer) = self.peer() {
            defmt::write!(f, " (peer rank {=usize})", peer);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::string::ToString;

    #[test]
    fn a_message_names_call_value_and_peer() {
        let error = Error::argument(ErrorClass::Count, "count", -1)
            .in_call("MPI_Send")
            .with_peer(3);
        assert_eq!(
            error.to_string(),
            "MPI_Send: invalid count: count = -1 (peer rank 3)"
        );
        assert_eq!(ErrorClass::from_code(2), Some(error.class()));
    }

    #[test]
    fn a_long_reason_is_cut_between_characters() {
        let error = Error::new(ErrorClass::Other, "é".repeat(200).leak());
        assert_eq!(error.cause(), "é".repeat(127));
    }
}
