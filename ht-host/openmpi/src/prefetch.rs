//! Asks early for cache lines that another core has. It does nothing except on x86-64.

use ht_core::LINE;

/// Beyond this the processor sees the pattern itself.
pub const MOST: usize = 8 * LINE;

macro_rules! prefetcher {
    ($name:ident, $instruction:literal) => {
        #[inline(always)]
        pub fn $name(start: *const u8, length: usize) {
            for offset in (0..length.min(MOST)).step_by(LINE) {
                let _line = start.wrapping_add(offset);
                #[cfg(target_arch = "x86_64")]
                // SAFETY: the instruction is a hint, which cannot fault.
                unsafe {
                    std::arch::asm!($instruction, in(reg) _line, options(nostack, readonly, preserves_flags))
                }
            }
        }
    };
}

prefetcher!(to_read, "prefetcht0 [{}]");
prefetcher!(to_write, "prefetchw [{}]");
