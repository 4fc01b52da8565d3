//! Copies to and from fragments where [lines migrate](Features::LINES_MIGRATE).
//!
//! A reader that writes to each line of a fragment makes the lines move from core to core once a
//! message, and not twice. That spoils the data, which has then been read for the last time.
//!
//! The C library's string copy does badly on these processors: it is up to twice as slow out of
//! another core's cache, and fifteen times as slow if its target lies just ahead of its source.

use core::ops::Range;

use crate::message::copy_short;
use crate::{Fabric, Features, LINE, Platform};

/// The lines of a shorter fragment all move at once, whichever way they move.
const LEAST_TO_SOIL: usize = 512;
/// The C library copies less than this with a vector loop of its own.
#[cfg(target_arch = "x86_64")]
const LEAST_STRING_COPY: usize = 2048;

/// Whether a platform's lines migrate.
#[derive(Clone, Copy)]
pub(crate) struct Migration(bool);

impl<P: Platform> Fabric<P> {
    #[inline(always)]
    pub(crate) fn migration(&self) -> Migration {
        let is_possible = cfg!(target_arch = "x86_64") && P::has_capabilities();
        Migration(is_possible && self.features().has(Features::LINES_MIGRATE))
    }

    /// [`copy_in`](Self::copy_in) for a fragment.
    #[inline(always)]
    pub(crate) unsafe fn copy_into_fragment(&self, offset: usize, from: *const u8, length: usize) {
        let migration = self.migration();
        // SAFETY: the caller's promise, as for `copy_in`.
        unsafe {
            match migration.applies() {
                true => migration.give(from, self.region().pointer(offset, length), length),
                false => self.copy_in(offset, from, length),
            }
        }
    }

    /// [`copy_out`](Self::copy_out) for a fragment, which it may spoil.
    #[inline(always)]
    pub(crate) unsafe fn copy_from_fragment(&self, offset: usize, to: *mut u8, length: usize) {
        let migration = self.migration();
        // SAFETY: the caller's promise, as for `copy_out`.
        unsafe {
            match migration.applies() {
                true => migration.take(self.region().pointer(offset, length), to, length),
                false => self.copy_out(offset, to, length),
            }
        }
    }

    /// Writes to each line of a part of a fragment that has been read, if that helps.
    #[inline(always)]
    pub(crate) fn soil(&self, part: Range<usize>) {
        if part.len() >= LEAST_TO_SOIL && self.migration().applies() {
            part.step_by(LINE).for_each(|at| self.region().store(at, 0));
        }
    }
}

impl Migration {
    #[inline(always)]
    pub fn applies(self) -> bool {
        self.0
    }

    /// Copies a frame's data out of plain memory, and may spoil it.
    ///
    /// # Safety
    /// As for [`core::ptr::copy_nonoverlapping`], with `from` writable too.
    #[inline(always)]
    pub unsafe fn take(self, from: *mut u8, to: *mut u8, length: usize) {
        // SAFETY: the caller's promise, and the platform's that it has AVX.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if length >= LEAST_TO_SOIL && self.0 {
                return avx::take(from, to, length);
            }
            copy_short(from, to, length)
        }
    }

    /// Fills a fragment in plain memory.
    ///
    /// # Safety
    /// As for [`core::ptr::copy_nonoverlapping`].
    #[inline(always)]
    pub unsafe fn give(self, from: *const u8, to: *mut u8, length: usize) {
        // SAFETY: as in `take`.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if length >= LEAST_STRING_COPY && self.0 {
                return avx::give(from, to, length);
            }
            to.copy_from_nonoverlapping(from, length)
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx {
    use core::arch::x86_64::{_mm256_loadu_si256 as load, _mm256_storeu_si256 as store};

    use crate::LINE;
    use crate::region::prefetch_to_write;

    /// How many bytes ahead a writer asks for lines.
    const AHEAD: usize = 2048;

    /// Copies `length` bytes, and gives `after` the position of each whole line once it is done.
    #[inline]
    #[target_feature(enable = "avx")]
    unsafe fn copy(from: *const u8, to: *mut u8, length: usize, after: impl Fn(usize)) {
        let whole = length - length % LINE;
        // SAFETY: the caller's promise. Each access is within `length`, and needs no alignment.
        unsafe {
            for at in (0..whole).step_by(LINE) {
                let halves = [load(from.add(at).cast()), load(from.add(at + 32).cast())];
                store(to.add(at).cast(), halves[0]);
                store(to.add(at + 32).cast(), halves[1]);
                after(at);
            }
            super::copy_short(from.add(whole), to.add(whole), length - whole);
        }
    }

    #[target_feature(enable = "avx")]
    pub unsafe fn take(from: *mut u8, to: *mut u8, length: usize) {
        // SAFETY: the caller's promise.
        unsafe { copy(from, to, length, |at| from.add(at).write_volatile(0)) }
    }

    #[target_feature(enable = "avx")]
    pub unsafe fn give(from: *const u8, to: *mut u8, length: usize) {
        let ask = |at: usize| prefetch_to_write(to.wrapping_add(at.min(length - 1)));
        (0..AHEAD).step_by(LINE).for_each(ask);
        // SAFETY: the caller's promise.
        unsafe { copy(from, to, length, |at| ask(at + AHEAD)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_arrives_and_no_other_changes() {
        #[cfg(target_arch = "x86_64")]
        let migration = Migration(std::is_x86_feature_detected!("avx"));
        #[cfg(not(target_arch = "x86_64"))]
        let migration = Migration(false);
        let data: std::vec::Vec<u8> = (0..5000).map(|at| (at % 251 + 1) as u8).collect();
        for length in [0, 1, 511, 512, 513, 575, 2047, 2048, 2049, 4096, 4999] {
            let (mut fragment, mut out) = ([0xff; 5002], [0xff; 5002]);
            // SAFETY: each has room for `length` bytes after its first.
            unsafe {
                migration.give(data[1..].as_ptr(), fragment[1..].as_mut_ptr(), length);
                migration.take(fragment[1..].as_mut_ptr(), out[1..].as_mut_ptr(), length);
            }
            assert_eq!(out[1..=length], data[1..=length]);
            for bytes in [fragment, out] {
                assert_eq!([bytes[0], bytes[length + 1]], [0xff; 2]);
            }
        }
    }
}
