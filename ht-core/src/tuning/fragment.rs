//! Chooses how a fragment is filled and emptied. Reading one may overwrite it.

use core::ops::Range;

use super::Proximity;
use super::copy::{Copier, LEAST_TO_DIRTY};
use crate::{Fabric, Features, LINE, Platform};

/// Bytes moved at a time where a scattered buffer may not touch the region itself.
const BOUNCE: usize = 64;
/// Bytes unpacked before they are dirtied, so that they are still in the nearest cache.
const DIRTY_STEP: usize = 4096;

impl<P: Platform> Fabric<P> {
    #[inline(always)]
    pub(crate) fn copier(&self) -> Copier {
        Copier {
            is_vectored: cfg!(target_arch = "x86_64")
                && self.features().has(Features::VECTOR_COPIES),
        }
    }

    /// Copies into ordinary memory that a peer at that `proximity` is about to read.
    ///
    /// # Safety
    /// As for [`core::ptr::copy_nonoverlapping`].
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn copy_for_peer(
        &self,
        from: *const u8,
        to: *mut u8,
        length: usize,
        proximity: Proximity,
    ) {
        // SAFETY: the ranges are valid, and apart.
        unsafe { self.copier().write(from, to, length, proximity) }
    }

    /// # Safety
    /// As for [`copy_in`](Self::copy_in).
    #[inline(always)]
    pub(crate) unsafe fn write_fragment(
        &self,
        offset: usize,
        from: *const u8,
        length: usize,
        proximity: Proximity,
    ) {
        let copier = self.copier();
        // SAFETY: both arms check the region's range, and read `length` bytes of `from`.
        unsafe {
            match copier.is_vectored {
                true => copier.write(
                    from,
                    self.region().pointer(offset, length),
                    length,
                    proximity,
                ),
                false => self.copy_in(offset, from, length),
            }
        }
    }

    /// # Safety
    /// As for [`copy_out`](Self::copy_out).
    #[inline(always)]
    pub(crate) unsafe fn read_fragment(
        &self,
        offset: usize,
        to: *mut u8,
        length: usize,
        to_memory: bool,
    ) {
        let copier = self.copier();
        // SAFETY: both arms check the region's range, and write `length` bytes of `to`.
        unsafe {
            match copier.is_vectored {
                true => copier.read(self.region().pointer(offset, length), to, length, to_memory),
                false => self.copy_out(offset, to, length),
            }
        }
    }

    /// Calls `pack` with the position, the room and the length of each part of a fragment.
    #[inline(always)]
    pub(crate) fn pack_fragment(
        &self,
        offset: usize,
        length: usize,
        pack: impl Fn(usize, *mut u8, usize),
    ) {
        if self.features().has(Features::ALIGNED_ONLY) {
            let mut bounce = [0; BOUNCE];
            for done in (0..length).step_by(BOUNCE) {
                let step = BOUNCE.min(length - done);
                pack(done, bounce.as_mut_ptr(), step);
                // SAFETY: `step` fits the array.
                unsafe { self.copy_in(offset + done, bounce.as_ptr(), step) };
            }
        } else {
            pack(0, self.region().pointer(offset, length), length);
            self.publish(offset, length);
        }
    }

    /// Calls `unpack` with the position, the bytes and the length of each part of a fragment.
    /// Dirtying is worth a pass of its own only if its sender `is_far`.
    #[inline(always)]
    pub(crate) fn unpack_fragment(
        &self,
        offset: usize,
        length: usize,
        is_far: bool,
        unpack: impl Fn(usize, *const u8, usize),
    ) {
        if self.features().has(Features::ALIGNED_ONLY) {
            let mut bounce = [0; BOUNCE];
            for done in (0..length).step_by(BOUNCE) {
                let step = BOUNCE.min(length - done);
                // SAFETY: `step` fits the array.
                unsafe { self.copy_out(offset + done, bounce.as_mut_ptr(), step) };
                unpack(done, bounce.as_ptr(), step);
            }
        } else if self.copier().is_vectored && is_far {
            for done in (0..length).step_by(DIRTY_STEP) {
                let (at, step) = (offset + done, DIRTY_STEP.min(length - done));
                unpack(done, self.region().pointer(at, step), step);
                self.dirty(at..at + step);
            }
        } else {
            self.refresh(offset, length);
            unpack(0, self.region().pointer(offset, length), length);
        }
    }

    /// Writes to each line of a part of a fragment that has been read, if that [helps](Copier).
    #[inline(always)]
    pub(crate) fn dirty(&self, part: Range<usize>) {
        if part.len() >= LEAST_TO_DIRTY && self.copier().is_vectored {
            part.step_by(LINE).for_each(|at| self.region().store(at, 0));
        }
    }
}
