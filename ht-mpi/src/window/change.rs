//! What an accumulate does to the elements that it has to itself.

use super::typed::copy;
use crate::datatype::Primitive;
use crate::op::{Op, Reduction};

/// The most bytes in an element.
pub(super) const WIDEST: usize = 32;

/// `MPI_SHORT_INT` is the one predefined type with padding inside it.
const SHORT_INT_SIZE: usize = 6;
const SHORT_INT_SPAN: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    /// A predefined operation. `None` swaps one element if it equals a second operand.
    pub reduction: Option<&'a Reduction<'a>>,
    pub primitive: Primitive,
}

impl Change<'_> {
    /// Whether runs must be single elements, which take more room than their packed form.
    #[inline]
    pub fn has_hole(&self) -> bool {
        self.primitive == Primitive::ShortInt
    }

    /// The bytes of memory that a run of `len` packed bytes covers.
    #[inline]
    pub fn span(&self, len: usize) -> usize {
        if self.has_hole() { SHORT_INT_SPAN } else { len }
    }

    /// Whether a peer's request for a run of `len` packed bytes makes sense.
    pub fn allows(&self, len: usize) -> bool {
        let unit = self.primitive.size();
        match self.reduction {
            Some(_) if !self.has_hole() => len.is_multiple_of(unit),
            _ => len == unit,
        }
    }

    #[inline]
    pub fn op(&self) -> Option<Op> {
        self.reduction?.op()
    }

    #[inline]
    pub fn only_reads(&self) -> bool {
        self.op() == Some(Op::NoOp)
    }

    /// Changes a run of `len` packed bytes at `memory`, after copying them to `old` if not null.
    ///
    /// # Safety
    /// The three are apart, and valid for a run that [`allows`](Self::allows) accepts. `operand`
    /// is twice as long for a swap, and is not used by `MPI_NO_OP`.
    #[inline(always)]
    pub unsafe fn apply(&self, operand: *const u8, memory: *mut u8, old: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.has_hole() {
                true => self.apply_around_hole(operand, memory, old),
                false => self.apply_packed(operand, memory, old, len),
            }
        }
    }

    #[inline(always)]
    unsafe fn apply_packed(&self, operand: *const u8, memory: *mut u8, old: *mut u8, len: usize) {
        // SAFETY: the promise made to `apply`.
        unsafe {
            if !old.is_null() {
                copy(memory, old, len);
            }
            match self.reduction {
                _ if self.only_reads() => {}
                // Only a user's operation can fail.
                Some(reduction) => _ = reduction.combine(operand, memory, memory, len),
                None if (0..len).all(|at| *memory.add(at) == *operand.add(len + at)) => {
                    copy(operand, memory, len)
                }
                None => {}
            }
        }
    }

    #[cold]
    unsafe fn apply_around_hole(&self, operand: *const u8, memory: *mut u8, old: *mut u8) {
        let mut packed = [0; SHORT_INT_SIZE];
        let (packed, pair) = (
            packed.as_mut_ptr(),
            const { Primitive::ShortInt.datatype() },
        );
        // SAFETY: the promise made to `apply`.
        unsafe {
            pair.pack(memory, 1, 0, packed, SHORT_INT_SIZE);
            self.apply_packed(operand, packed, old, SHORT_INT_SIZE);
            if !self.only_reads() {
                pair.unpack(memory, 1, 0, packed, SHORT_INT_SIZE);
            }
        }
    }
}
