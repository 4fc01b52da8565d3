//! Copies between the region and private memory, with accesses that the hardware allows.

use crate::{Fabric, Features, Platform};

impl<P: Platform> Fabric<P> {
    /// Copies bytes into the region, and publishes them.
    ///
    /// # Safety
    /// `from` is valid for reading `length` bytes, and does not overlap the target.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn copy_in(&self, offset: usize, from: *const u8, length: usize) {
        let to = self.region().pointer(offset, length);
        // SAFETY: `to` was bounds-checked, and `from` is readable and apart from it.
        unsafe { self.copy(from, to, length, Shared::Target) };
        self.publish(offset, length);
    }

    /// Copies published bytes out of the region.
    ///
    /// # Safety
    /// `to` is valid for writing `length` bytes, and does not overlap the source.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn copy_out(&self, offset: usize, to: *mut u8, length: usize) {
        self.refresh(offset, length);
        let from = self.region().pointer(offset, length);
        // SAFETY: `from` was bounds-checked, and `to` is writable and apart from it.
        unsafe { self.copy(from, to, length, Shared::Source) };
    }

    /// # Safety
    /// As for [`core::ptr::copy_nonoverlapping`].
    #[inline]
    unsafe fn copy(&self, from: *const u8, to: *mut u8, length: usize, shared: Shared) {
        // SAFETY: both ranges are valid and apart, which is all that either copy needs.
        unsafe {
            if self.features().has(Features::ALIGNED_ONLY) {
                copy_aligned(from, to, length, shared);
            } else {
                to.copy_from_nonoverlapping(from, length);
            }
        }
    }
}

/// Copies `bytes` to the start of `to`, if they fit, and gives the rest of it.
#[inline(always)]
pub(crate) fn copy_to_start<'a>(bytes: &[u8], to: &'a mut [u8]) -> Option<&'a mut [u8]> {
    let (start, rest) = to.split_at_mut_checked(bytes.len())?;
    // SAFETY: the lengths are equal. `copy_from_slice` would link a second check, and its panic.
    unsafe { (start.as_mut_ptr()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    Some(rest)
}

/// Which side of a copy is the region.
#[derive(Clone, Copy, PartialEq)]
enum Shared {
    Source,
    Target,
}

/// Copies with accesses that are aligned on the region's side, and that the compiler cannot merge.
///
/// # Safety
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline(never)]
unsafe fn copy_aligned(from: *const u8, to: *mut u8, length: usize, shared: Shared) {
    let mut done = 0;
    while done < length {
        // SAFETY: each access lies within `length`, and the volatile words are aligned.
        unsafe {
            let (from, to) = (from.add(done), to.add(done));
            let is_source = shared == Shared::Source;
            let address = if is_source { from.addr() } else { to.addr() };
            if address % 4 != 0 || length - done < 4 {
                to.write_volatile(from.read_volatile());
                done += 1;
                continue;
            }
            let (from, to) = (from.cast::<u32>(), to.cast::<u32>());
            match shared {
                Shared::Source => to.write_unaligned(from.read_volatile()),
                Shared::Target => to.write_volatile(from.read_unaligned()),
            }
            done += 4;
        }
    }
}
