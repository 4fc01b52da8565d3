//! Packing and unpacking strided doubles on x86-64, a cache line at a time.
//!
//! The packed lines were last in another core's cache. A reader asks for them early. A writer fills
//! them with half as many stores, which keeps its store buffer from running full meanwhile.

use core::arch::x86_64::{
    _MM_HINT_T0, _mm_loadl_epi64, _mm_prefetch, _mm_storeu_si128, _mm_unpacklo_epi64,
};

/// Words in a cache line.
pub(super) const LINE: usize = 8;

/// How many lines ahead to ask.
const AHEAD: usize = 16;

/// Packs `lines * LINE` words of 8 bytes that lie `stride` apart.
///
/// # Safety
/// Those words are readable, and `packed` has room for them.
pub(super) unsafe fn gather(mut typed: *const u8, stride: isize, packed: *mut u8, lines: usize) {
    for line in (0..lines).map(|line| packed.wrapping_add(line * LINE * 8)) {
        for pair in 0..LINE / 2 {
            let second = typed.wrapping_offset(stride);
            // SAFETY: the pair is among the `lines * LINE` words, and these moves need no alignment.
            unsafe {
                let both = _mm_unpacklo_epi64(
                    _mm_loadl_epi64(typed.cast()),
                    _mm_loadl_epi64(second.cast()),
                );
                _mm_storeu_si128(line.add(16 * pair).cast(), both);
            }
            typed = second.wrapping_offset(stride);
        }
    }
}

/// Unpacks what [`gather`] packs.
///
/// # Safety
/// Those words are writable, and `packed` has them.
pub(super) unsafe fn scatter(mut typed: *mut u8, stride: isize, packed: *const u8, lines: usize) {
    for line in (0..lines).map(|line| packed.wrapping_add(line * LINE * 8)) {
        // SAFETY: a prefetch never faults, and each word is among the `lines * LINE`.
        unsafe {
            _mm_prefetch(line.wrapping_add(AHEAD * LINE * 8).cast(), _MM_HINT_T0);
            for word in 0..LINE {
                typed.copy_from_nonoverlapping(line.add(8 * word), 8);
                typed = typed.wrapping_offset(stride);
            }
        }
    }
}
