//! Packing strided doubles on x86-64, a cache line at a time.
//!
//! The lines of a fragment were last read by another core, and each must be won back before a
//! store to it completes. Asking for them early, and filling them with half as many stores,
//! keeps the store buffer from running full meanwhile.

use core::arch::asm;
use core::arch::x86_64::{_mm_loadl_epi64, _mm_storeu_si128, _mm_unpacklo_epi64};

/// Words in a cache line.
pub(super) const LINE: usize = 8;

/// How many lines ahead to ask.
const AHEAD: usize = 16;

/// Packs `lines * LINE` words of 8 bytes that lie `stride` apart.
///
/// # Safety
/// Those words are readable, and `packed` has room for them.
pub(super) unsafe fn words(mut typed: *const u8, stride: isize, packed: *mut u8, lines: usize) {
    let start_of = |line: usize| packed.wrapping_add(line * LINE * 8);
    // SAFETY: a prefetch never faults, and processors without this one ignore it.
    let ask = |line| unsafe {
        asm!("prefetchw [{}]", in(reg) start_of(line), options(nostack, readonly, preserves_flags));
    };
    (0..lines.min(AHEAD)).for_each(ask);
    for line in 0..lines {
        if line + AHEAD < lines {
            ask(line + AHEAD);
        }
        for pair in 0..LINE / 2 {
            let second = typed.wrapping_offset(stride);
            // SAFETY: the caller's promise; these moves need no alignment.
            unsafe {
                let both = _mm_unpacklo_epi64(
                    _mm_loadl_epi64(typed.cast()),
                    _mm_loadl_epi64(second.cast()),
                );
                _mm_storeu_si128(start_of(line).add(16 * pair).cast(), both);
            }
            typed = second.wrapping_offset(stride);
        }
    }
}
