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

/// A hash of where the data of `T` lies, which is 0 only if it has no padding.
#[cfg(feature = "host")]
pub(super) fn pattern<T: Element>() -> u64 {
    use std::hash::{DefaultHasher, Hash, Hasher};
    if !is_padded::<T>() {
        return 0;
    }
    let mut hasher = DefaultHasher::new();
    size_of::<T>().hash(&mut hasher);
    (T::DATATYPE.runs(0..T::DATATYPE.size())).for_each(|run| run.hash(&mut hasher));
    hasher.finish() | 1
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
