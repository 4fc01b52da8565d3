//! Keeps the padding of elements, which has no value, from being read through a window.
//!
//! In a Linux job the ranks of a window must agree on where the padding is. Elsewhere, and in a
//! dynamic window, whose offsets count bytes, a rank zeroes it before peers can read it.

use crate::Element;
use crate::datatype::Datatype;
use crate::engine::Engine;

const fn is_padded<T: Element>() -> bool {
    T::DATATYPE.size() != size_of::<T>()
}

/// A hash (FNV-1a) of where the data of `T` lies, which is 0 only if it has no padding. `None`
/// where ranks do not compare them.
#[inline]
pub(super) fn pattern<T: Element>(engine: &Engine) -> Option<u64> {
    engine.fabric().pager()?;
    if !is_padded::<T>() {
        return Some(0);
    }
    let mix = |hash: u64, word: usize| (hash ^ word as u64).wrapping_mul(0x100_0000_01b3);
    let runs = T::DATATYPE.runs(0..T::DATATYPE.size());
    let words = runs.flat_map(|(at, len)| [at as usize, len]);
    Some(words.fold(mix(0xcbf2_9ce4_8422_2325, size_of::<T>()), mix) << 1 | 1)
}

/// Zeroes the padding of `elements`.
#[inline]
pub(super) fn clear<T: Element>(elements: &mut [T]) {
    if const { !is_padded::<T>() } {
        return;
    }
    for element in elements {
        let value = *element;
        let (from, to) = ((&raw const value).cast(), (&raw mut *element).cast::<u8>());
        // SAFETY: both are one `T`, any bits are a valid one, and the copy restores all its data.
        unsafe {
            to.write_bytes(0, size_of::<T>());
            let datatype = T::DATATYPE;
            Datatype::copy((from, 1, datatype), (to, 1, datatype), datatype.size());
        }
    }
}

/// Zeroes the padding of `elements`, unless the ranks of their window agree on it.
#[inline]
pub(super) fn hide<T: Element>(engine: &Engine, elements: &mut [T]) {
    if const { is_padded::<T>() } && engine.fabric().pager().is_none() {
        clear(elements);
    }
}

/// Elements that the program is writing. It [hides](hide) their padding again, even after a panic.
pub(super) struct Lent<'a, T: Element>(pub &'a Engine, pub &'a mut [T]);

impl<T: Element> Drop for Lent<'_, T> {
    #[inline]
    fn drop(&mut self) {
        hide(self.0, self.1);
    }
}
