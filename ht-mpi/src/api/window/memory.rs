//! A program's own share of window memory (MPI 5.0, section 9.2).

use core::fmt;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use ht_core::LINE;

use crate::engine::Engine;
use crate::ops::window::{Backing, release};
use crate::{Element, Error, ErrorClass, Mpi, Result};

/// A slice of window memory. As a window's memory, peers reach it without its owner's help.
pub struct Memory<'m, T> {
    engine: &'m Engine,
    elements: NonNull<[T]>,
    /// `None` if there are no bytes.
    offset: Option<usize>,
}

// SAFETY: a shared one gives only shared access to its elements, and none to the engine.
unsafe impl<T: Sync> Sync for Memory<'_, T> {}

impl Mpi {
    /// Takes `len` zeroed elements from this rank's window memory.
    #[doc(alias = "MPI_Alloc_mem")]
    pub fn allocate<T: Element>(&self, len: usize) -> Result<Memory<'_, T>> {
        let (engine, size) = (self.engine(), bytes_of::<T>(len)?);
        let (start, offset) = Backing::zeroed(engine, size, 1)?.into_parts();
        let start = NonNull::new(start).map_or(NonNull::dangling(), NonNull::cast::<T>);
        Ok(Memory {
            engine,
            elements: NonNull::slice_from_raw_parts(start, len),
            offset,
        })
    }
}

pub(super) fn bytes_of<T>(len: usize) -> Result<usize> {
    const {
        assert!(
            align_of::<T>() <= LINE,
            "window memory is aligned to 64 bytes"
        )
    };
    (len.checked_mul(size_of::<T>())).ok_or(Error::argument(ErrorClass::NoMem, "length", len))
}

impl<T> Deref for Memory<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: zeroes are valid elements, and peers write them only while a window borrows them.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for Memory<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and this is their only owner.
        unsafe { self.elements.as_mut() }
    }
}

impl<T> Drop for Memory<'_, T> {
    fn drop(&mut self) {
        release(
            self.engine,
            self.offset,
            self.elements.len() * size_of::<T>(),
        );
    }
}

impl<T: fmt::Debug> fmt::Debug for Memory<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
