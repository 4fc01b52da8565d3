//! Memory with no lifetime, as the engine's records keep it.

use ht_core::internal::Buffer as _;

use super::run_type::RunType;
use crate::Result;
use crate::datatype::{Datatype, copy};

/// The memory of a send or a receive. It does not own it.
pub struct RawBuffer {
    /// The first byte of a contiguous buffer, or else the base that the datatype is laid over.
    pub(crate) start: *mut u8,
    pub(crate) length: usize,
    pub(super) form: Form,
}

#[derive(Clone)]
pub(super) enum Form {
    /// One run of bytes.
    Run(RunType),
    Scattered(Datatype),
}

// Derived, it would be inlined, and a board would link a copy for each crate.
impl Clone for RawBuffer {
    #[cfg_attr(feature = "inlining", inline)]
    fn clone(&self) -> Self {
        let form = self.form.clone();
        Self { form, ..*self }
    }
}

// SAFETY: whoever made it promised the memory to the operation, on whichever thread that runs.
unsafe impl Send for RawBuffer {}

impl RawBuffer {
    /// `count` elements of `datatype` at `base`.
    ///
    /// # Safety
    /// As for [`bytes`](Self::bytes).
    #[cfg_attr(not(feature = "runtime-datatypes"), inline(always))]
    #[cfg_attr(feature = "runtime-datatypes", inline(never))]
    pub unsafe fn new(base: *const u8, count: usize, datatype: &Datatype) -> Result<Self> {
        let (start, length) = (base.cast_mut(), datatype.bytes(count)?);
        let (start, form) = if let Some(first) = datatype.contiguous(count)
            && let Some(run) = RunType::of(datatype)
        {
            (start.wrapping_offset(first), Form::Run(run))
        } else if length > 0 {
            (start, Form::Scattered(datatype.clone()))
        } else {
            (start, Form::Run(RunType::BYTES))
        };
        Ok(Self {
            start,
            length,
            form,
        })
    }

    /// `length` bytes at `start`.
    ///
    /// # Safety
    /// Until the operation that gets it is finished or abandoned, the memory stays valid (for
    /// writing, if that is a receive) and nothing else uses it in a way that conflicts.
    #[inline(always)]
    pub const unsafe fn bytes(start: *const u8, length: usize) -> Self {
        Self {
            start: start.cast_mut(),
            length,
            form: Form::Run(RunType::BYTES),
        }
    }

    /// Its datatype, unless it is one run of bytes.
    #[inline(always)]
    pub(crate) fn scattered(&self) -> Option<&Datatype> {
        match &self.form {
            Form::Scattered(datatype) => Some(datatype),
            _ => None,
        }
    }

    /// Copies all its data into `to`.
    ///
    /// # Safety
    /// `to` is as long at least, and is the same memory or does not overlap it.
    pub unsafe fn copy_into(&self, to: &Self) {
        let count = |buffer: &Self, datatype: &Datatype| buffer.length / datatype.size().max(1);
        // SAFETY: both hold `self.length` bytes, and each arm copies just so many.
        unsafe {
            match (self.scattered(), to.scattered()) {
                _ if self.length == 0 => {}
                (None, None) if self.start.addr().abs_diff(to.start.addr()) < self.length => {
                    to.start.copy_from(self.start, self.length)
                }
                (_, None) => self.exchange(0, to.start, self.length, true),
                (None, Some(_)) => to.unpack(0, self.start, self.length),
                (Some(ours), Some(theirs)) if self.start == to.start && ours.is(theirs) => {}
                (Some(ours), Some(theirs)) => Datatype::copy(
                    (self.start, count(self, ours), ours),
                    (to.start, count(to, theirs), theirs),
                    self.length,
                ),
            }
        }
    }

    /// # Safety
    /// As for packing `length` bytes from `position` on, or for unpacking them.
    #[cfg_attr(feature = "inlining", inline(always))]
    unsafe fn exchange(&self, position: usize, packed: *mut u8, length: usize, packing: bool) {
        let whole = (self.start, self.length);
        // SAFETY: `position + length` is within the buffer, and `packed` has `length` bytes.
        unsafe {
            match self.scattered() {
                _ if length == 0 => {}
                Some(datatype) => datatype.exchange(whole, position, (packed, length), packing),
                None if packing => copy(self.start.add(position), packed, length),
                None => copy(packed, self.start.add(position), length),
            }
        }
    }
}

// SAFETY: a `RawBuffer` is made only of memory that stays valid until the operation lets it go.
unsafe impl ht_core::internal::Buffer for RawBuffer {
    /// Only processes can reach each other's private memory.
    const LENDABLE: bool = cfg!(feature = "shm");

    #[inline(always)]
    fn length(&self) -> usize {
        self.length
    }

    #[inline(always)]
    fn contiguous(&self) -> Option<*mut u8> {
        self.scattered().is_none().then_some(self.start)
    }

    unsafe fn pack(&self, position: usize, to: *mut u8, length: usize) {
        // SAFETY: the trait asks that the range lie in the buffer, and that `to` have room.
        unsafe { self.exchange(position, to, length, true) }
    }

    unsafe fn unpack(&self, position: usize, from: *const u8, length: usize) {
        // SAFETY: likewise, and unpacking only reads `from`.
        unsafe { self.exchange(position, from.cast_mut(), length, false) }
    }
}
