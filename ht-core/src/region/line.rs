//! One cache line of a region.

use super::{Region, out_of_bounds};
use crate::LINE;
use crate::atomic::{AtomicU32, Ordering};

const WORDS: usize = LINE / 4;

/// It is known to lie in the region, so an access at a constant offset is one instruction.
#[derive(Clone, Copy)]
pub struct Line<'a>(&'a [AtomicU32; WORDS]);

impl<'a> Region<'a> {
    /// The cache line that holds `offset`.
    #[inline(always)]
    pub(crate) fn line(self, offset: usize) -> Line<'a> {
        let offset = offset & !(LINE - 1);
        if offset | (LINE - 1) >= self.size {
            out_of_bounds()
        }
        #[cfg(loom)]
        return Line(crate::present(self.words[offset / 4..].first_chunk()));
        #[cfg(not(loom))]
        // SAFETY: the line is aligned, and inside memory that lives for `'a`.
        Line(unsafe { self.base.add(offset).cast().as_ref() })
    }
}

impl Line<'_> {
    #[inline(always)]
    fn word(&self, offset: usize) -> &AtomicU32 {
        self.0.get(offset / 4).unwrap_or_else(|| out_of_bounds())
    }

    /// As [`Region::load`].
    #[inline(always)]
    pub fn load(self, offset: usize) -> u32 {
        u32::from_le(self.word(offset).load(Ordering::Acquire))
    }

    /// As [`Region::store`].
    #[inline(always)]
    pub fn store(self, offset: usize, value: u32) {
        self.word(offset).store(value.to_le(), Ordering::Release);
    }

    /// Reads a word, with no ordering.
    #[inline(always)]
    pub fn get(self, offset: usize) -> u32 {
        u32::from_le(self.word(offset).load(Ordering::Relaxed))
    }

    /// Writes a word, with no ordering.
    #[inline(always)]
    pub fn set(self, offset: usize, value: u32) {
        self.word(offset).store(value.to_le(), Ordering::Relaxed);
    }

    /// As [`Region::pointer`].
    #[inline(always)]
    pub fn pointer(self, offset: usize, length: usize) -> *mut u8 {
        if offset > LINE || length > LINE - offset {
            out_of_bounds()
        }
        self.0.as_ptr().cast::<u8>().cast_mut().wrapping_add(offset)
    }
}
