//! The order in which a reduction combines its operands.
//!
//! Neighbours in rank order are combined in pairs, then the pairs in pairs, and so on:
//! `((0 1) (2 3)) ((4 5) 6)`. That suits operations that do not commute, and depends on nothing
//! but the number of ranks. The trees of messages and of lines have this shape too.

use crate::Result;
use crate::op::Reduction;

/// Combines operands of `len` bytes that all lie in this rank's reach.
pub(super) struct Fold<'a, S> {
    pub reduction: &'a Reduction<'a>,
    pub len: usize,
    /// Gives the address of an operand. It is asked for each once, in order.
    pub operand: S,
}

/// How many operands' worth of spare room a fold of `count` needs.
pub(super) const fn spare_pieces(count: usize) -> usize {
    2 * count.next_power_of_two().trailing_zeros() as usize
}

impl<S: FnMut(usize) -> Result<*const u8>> Fold<'_, S> {
    /// Combines the `count` operands from `first` on, at least one, and gives the result's
    /// address: `out`, unless there is only one.
    ///
    /// # Safety
    /// The operands and `out` are valid for `len` bytes, and `spare` for [`spare_pieces`] times
    /// that. None overlaps another, except that `out` may equal an operand.
    #[cfg_attr(feature = "inlining", inline(always))]
    pub unsafe fn run(
        &mut self,
        first: usize,
        count: usize,
        out: *mut u8,
        spare: *mut u8,
    ) -> Result<*const u8> {
        match count {
            1 => (self.operand)(first),
            2 => {
                let (left, right) = ((self.operand)(first)?, (self.operand)(first + 1)?);
                // SAFETY: the caller's promise.
                unsafe { self.reduction.combine(left, right, out, self.len) }.map(|()| out as _)
            }
            // SAFETY: the caller's promise.
            _ => unsafe { self.halves(first, count, out, spare) },
        }
    }

    unsafe fn halves(
        &mut self,
        first: usize,
        count: usize,
        out: *mut u8,
        spare: *mut u8,
    ) -> Result<*const u8> {
        let (half, len) = (count.next_power_of_two() / 2, self.len);
        // SAFETY: the caller's promise; each level takes two pieces of the spare room.
        unsafe {
            let rest = spare.add(2 * len);
            let left = self.run(first, half, spare, rest)?;
            let right = self.run(first + half, count - half, spare.add(len), rest)?;
            self.reduction.combine(left, right, out, len)?;
        }
        Ok(out)
    }
}
