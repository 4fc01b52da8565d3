//! An error, packed into four machine words.

use core::{num::NonZero, ptr::NonNull};

use super::{Cause, ErrorClass, cause::TEXTS};

/// Why a call failed: a class, a cause, and where known a value, the call and the peer.
///
/// It is `Copy` and owns no memory, so making one cannot fail.
///
/// ```
/// # let mpi = ht_mpi::init()?;
/// let error = mpi.world().send(7, 0, &1u8).unwrap_err();
/// assert_eq!(error.class(), ht_mpi::ErrorClass::Rank);
/// assert_eq!((error.call(), error.value()), (Some("MPI_Send"), Some(7)));
/// # Ok::<(), ht_mpi::Error>(())
/// ```
// Every `?` moves one, so it is four whole words: the texts are thin pointers, and all that is
// short shares the last word.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Error {
    /// A text or, with a length of 0, the number of a [`Cause`] counted down from the last address.
    cause: NonNull<u8>,
    call: *const u8,
    value: isize,
    fields: usize,
}

// SAFETY: the pointers stand for `&'static str`s.
unsafe impl Send for Error {}
// SAFETY: as above.
unsafe impl Sync for Error {}

const NO_VALUE: isize = isize::MIN;

/// Some bits of [`Error::fields`].
#[derive(Clone, Copy)]
pub(super) struct Field {
    shift: u32,
    bits: u32,
}

pub(super) const CLASS: Field = Field { shift: 0, bits: 6 };
const CAUSE_LEN: Field = CLASS.next(if usize::BITS > 32 { 16 } else { 7 });
const CALL_LEN: Field = CAUSE_LEN.next(6);
/// One more than the peer's rank, or 0.
const PEER: Field = CALL_LEN.next(usize::BITS - CALL_LEN.shift - CALL_LEN.bits);
const _: () = assert!(ht_core::MAX_RANKS <= PEER.max());

impl Field {
    const fn next(self, bits: u32) -> Self {
        let shift = self.shift + self.bits;
        Self { shift, bits }
    }

    #[inline(always)]
    pub const fn max(self) -> usize {
        (1 << self.bits) - 1
    }

    #[inline(always)]
    const fn get(self, fields: usize) -> usize {
        fields >> self.shift & self.max()
    }

    #[inline(always)]
    const fn set(self, fields: usize, value: usize) -> usize {
        fields & !(self.max() << self.shift) | value << self.shift
    }

    /// Sets it to the length of `text`, or to as much of that as fits.
    #[inline(always)]
    const fn set_len(self, fields: usize, text: &str) -> usize {
        let fits = text.len() <= self.max();
        self.set(fields, if fits { text.len() } else { self.max() })
    }
}

impl Error {
    /// An error with a fixed reason: `Error::new(ErrorClass::Type, "datatype is not committed")`.
    #[inline(always)]
    pub const fn new(class: ErrorClass, reason: &'static str) -> Self {
        Self {
            cause: NonNull::from_ref(reason).cast(),
            call: core::ptr::null(),
            value: NO_VALUE,
            fields: CAUSE_LEN.set_len(class as usize, reason),
        }
    }

    #[inline(always)]
    pub(crate) const fn of(class: ErrorClass, cause: Cause) -> Self {
        Self {
            cause: NonNull::without_provenance(NonZero::new(!(cause as usize)).unwrap()),
            call: core::ptr::null(),
            value: NO_VALUE,
            fields: class as usize,
        }
    }

    /// An error about a value: `Error::argument(ErrorClass::Count, "count", -1)` reads
    /// "invalid count: count = -1". A value that does not fit an `isize` is left out.
    #[inline(always)]
    pub fn argument(class: ErrorClass, name: &'static str, value: impl TryInto<isize>) -> Self {
        Self::new(class, name).with_value(value)
    }

    #[inline(always)]
    pub(super) fn with_value(self, value: impl TryInto<isize>) -> Self {
        let value = value.try_into().unwrap_or(NO_VALUE);
        Self { value, ..self }
    }

    /// Names the call that failed, replacing an earlier name.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub const fn in_call(mut self, call: &'static str) -> Self {
        (self.call, self.fields) = (call.as_ptr(), CALL_LEN.set_len(self.fields, call));
        self
    }

    /// Names the other rank involved.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub fn with_peer(mut self, rank: impl TryInto<usize>) -> Self {
        let rank = rank.try_into().ok().filter(|&rank| rank < PEER.max());
        self.fields = PEER.set(self.fields, rank.map_or(0, |rank| rank + 1));
        self
    }

    /// The standard's class for this error.
    pub const fn class(&self) -> ErrorClass {
        // SAFETY: `new` put a class there, and every class fits.
        unsafe { core::mem::transmute(CLASS.get(self.fields) as u8) }
    }

    /// The reason, or the name of the value at fault.
    pub fn cause(&self) -> &'static str {
        match CAUSE_LEN.get(self.fields) {
            0 => TEXTS.get(!self.cause.addr().get()).unwrap_or(&""),
            // SAFETY: `new` took both from one text.
            len => unsafe { join(self.cause.as_ptr(), len) },
        }
    }

    /// The call's name, and the cause's text or else its number. Unlike [`call`](Self::call) and
    /// [`cause`](Self::cause), it links no table.
    #[doc(hidden)]
    #[inline]
    pub fn raw_texts(&self) -> (&'static [u8], Result<&'static [u8], usize>) {
        let bytes = |start, field: Field| match field.get(self.fields) {
            0 => None,
            // SAFETY: `new` or `in_call` took both from one text.
            len => Some(unsafe { core::slice::from_raw_parts(start, len) }),
        };
        let cause = bytes(self.cause.as_ptr().cast_const(), CAUSE_LEN);
        let call = bytes(self.call, CALL_LEN).unwrap_or_default();
        (call, cause.ok_or(!self.cause.addr().get()))
    }

    /// The value at fault.
    pub fn value(&self) -> Option<isize> {
        (self.value != NO_VALUE).then_some(self.value)
    }

    /// The call that failed.
    pub fn call(&self) -> Option<&'static str> {
        let len = CALL_LEN.get(self.fields);
        // SAFETY: `in_call` took both from one text.
        (len != 0).then(|| unsafe { join(self.call, len) })
    }

    /// The other rank involved.
    pub fn peer(&self) -> Option<usize> {
        PEER.get(self.fields).checked_sub(1)
    }
}

/// The whole characters among the first `len` bytes of a text.
///
/// # Safety
/// `start` is that of a `&'static str` with at least `len` bytes.
unsafe fn join(start: *const u8, len: usize) -> &'static str {
    // SAFETY: the text is static, and has that many bytes.
    let bytes = unsafe { core::slice::from_raw_parts(start, len) };
    bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        let parts = |e: &Self| (e.class(), e.cause(), e.value, e.call(), e.peer());
        parts(self) == parts(other)
    }
}

impl Eq for Error {}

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
    fn a_numbered_cause_reads_as_its_text_and_an_empty_reason_as_none() {
        let numbered = Error::of(ErrorClass::Pending, Cause::Deadline).with_peer(2);
        let spelled = Error::new(ErrorClass::Pending, "the deadline passed").with_peer(2);
        assert_eq!(
            (numbered.to_string(), numbered),
            (spelled.to_string(), spelled)
        );
        assert_eq!(Error::new(ErrorClass::Other, "").cause(), "");
    }

    #[test]
    fn a_long_reason_is_cut_between_characters() {
        let error = Error::new(ErrorClass::Other, "é".repeat(40_000).leak());
        assert_eq!(error.cause(), "é".repeat(CAUSE_LEN.max() / 2));
    }

    #[test]
    fn the_fields_do_not_disturb_each_other() {
        let (call, last) = ("MPI_Intercomm_create_from_groups", ht_core::MAX_RANKS - 1);
        for class in (0..256).filter_map(ErrorClass::from_code) {
            let error = Error::new(class, "why").with_peer(last).in_call(call);
            assert_eq!(
                (error.class(), error.cause(), error.call(), error.value()),
                (class, "why", Some(call), None)
            );
            assert_eq!(error.peer(), Some(last));
            assert_eq!(error.with_peer(0).peer(), Some(0));
            assert_eq!(error.with_peer(-1).peer(), None);
        }
    }
}
