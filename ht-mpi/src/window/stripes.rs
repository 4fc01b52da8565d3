//! Short locks on parts of a hosted window, which make accumulates atomic.
//!
//! An element belongs to the stripe of its first byte, whatever its width or alignment. Taking a
//! stripe costs the one atomic instruction that a single element would, and covers a vector's worth.

use ht_core::Region;

use super::control::{STRIPES, stripe};
use super::{Fabric, spin_until};

/// The bytes of window from one stripe to the next.
pub(super) const WIDTH: usize = 256;

/// How many of `len` bytes from `offset` hold the elements that start in one stripe.
#[inline]
pub(super) fn cut(offset: usize, len: usize, unit: usize) -> usize {
    match WIDTH - offset % WIDTH {
        room if len <= room => len,
        room if unit.is_power_of_two() => len.min((room + unit - 1) & !(unit - 1)),
        room => len.min(room.next_multiple_of(unit)),
    }
}

/// A locked stripe. Its holder must not wait, not even for another stripe.
pub(super) struct Held<'a>(Region<'a>, usize);

/// The lock of `offset`, by Fibonacci hashing, which spreads any regular stride.
#[inline(always)]
fn word_of(offset: usize) -> usize {
    stripe((((offset / WIDTH) as u32).wrapping_mul(0x9e37_79b9) >> (32 - STRIPES.ilog2())) as usize)
}

/// Locks the stripe of `offset` in the memory of the member with this `front`, if it is free.
#[inline(always)]
pub(super) fn try_lock(front: Region<'_>, offset: usize) -> Option<Held<'_>> {
    let word = word_of(offset);
    (front.compare_and_swap(word, 0, 1).ok()).map(|()| Held(front, word))
}

/// Waits for the stripe. `None` if its word is neither free nor locked.
#[inline(always)]
pub(super) fn lock<'a>(fabric: &Fabric, front: Region<'a>, offset: usize) -> Option<Held<'a>> {
    try_lock(front, offset).or_else(|| {
        spin_until(fabric, || match front.load(word_of(offset)) {
            0 => try_lock(front, offset).map(Some),
            1 => None,
            _ => Some(None),
        })
    })
}

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(self.1, 0);
    }
}
