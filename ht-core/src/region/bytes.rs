//! Copies between slices and the region that may race with a [`Region`]'s safe stores and loads.
//!
//! Offsets are aligned, and nothing is ordered.

pub(crate) use chosen::{load, store};

use crate::Region;

#[cfg(not(all(target_arch = "arm", not(target_has_atomic = "32"))))]
mod chosen {
    use core::sync::atomic::Ordering::Relaxed;

    use super::Region;

    #[inline]
    pub fn load(region: Region<'_>, offset: usize, bytes: &mut [u8]) {
        let word = |index: usize| region.atomic(offset + 4 * index);
        let load = |index| word(index).load(Relaxed).to_ne_bytes();
        let (whole, rest) = bytes.as_chunks_mut();
        (whole.iter_mut().enumerate()).for_each(|(index, to)| *to = load(index));
        if !rest.is_empty() {
            (rest.iter_mut().zip(load(whole.len()))).for_each(|(to, from)| *to = from);
        }
    }

    /// Zeroes fill the last word.
    #[inline]
    pub fn store(region: Region<'_>, offset: usize, bytes: &[u8]) {
        let word = |index: usize| region.atomic(offset + 4 * index);
        let store = |index, from| word(index).store(u32::from_ne_bytes(from), Relaxed);
        let (whole, rest) = bytes.as_chunks();
        (whole.iter().enumerate()).for_each(|(index, &from)| store(index, from));
        if !rest.is_empty() {
            let last = core::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
            store(whole.len(), last);
        }
    }
}

/// A Cortex-M0 has no flash to spare for loops of its own.
#[cfg(all(target_arch = "arm", not(target_has_atomic = "32")))]
mod chosen {
    use super::Region;

    #[inline]
    pub fn load(region: Region<'_>, offset: usize, bytes: &mut [u8]) {
        let from = region.pointer(offset, bytes.len());
        // SAFETY: both sides have that many bytes, and no reference points into the region.
        unsafe { copy(bytes.as_mut_ptr(), from, bytes.len()) }
    }

    #[inline]
    pub fn store(region: Region<'_>, offset: usize, bytes: &[u8]) {
        let to = region.pointer(offset, bytes.len());
        // SAFETY: as in `load`.
        unsafe { copy(to, bytes.as_ptr(), bytes.len()) }
    }

    /// # Safety
    /// As for [`core::ptr::copy_nonoverlapping`], except that the bytes may change meanwhile.
    #[inline(always)]
    unsafe fn copy(to: *mut u8, from: *const u8, length: usize) {
        unsafe extern "C" {
            fn __aeabi_memcpy(to: *mut u8, from: *const u8, length: usize);
        }
        // SAFETY: both ranges are valid and apart. The compiler cannot see into this call, so a
        // race is only one between the processor's aligned loads and stores.
        unsafe {
            core::arch::asm!(
                "bl {}",
                sym __aeabi_memcpy,
                in("r0") to,
                in("r1") from,
                in("r2") length,
                clobber_abi("C"),
            )
        }
    }
}
