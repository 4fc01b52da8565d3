//! Avoids a slow case of AMD processors' string copy, which the kernel and glibc both use.
//!
//! It runs up to fifteen times slower when the target lies 1 to 31 bytes ahead of the source within
//! a page, as it does for two `malloc` blocks of whole pages. Two copies by way of a buffer that is
//! far from both are much quicker than that one.

use std::cell::RefCell;
use std::sync::LazyLock;

const PAGE: usize = 4096;
/// Small enough to stay in the second-level cache.
const PIECE: usize = 64 << 10;

/// Whether it is an AMD processor with AVX.
pub(crate) static IS_AMD: LazyLock<bool> = LazyLock::new(|| {
    #[cfg(target_arch = "x86_64")]
    return std::arch::x86_64::__cpuid(0).ebx == u32::from_le_bytes(*b"Auth")
        && is_x86_feature_detected!("avx");
    #[cfg(not(target_arch = "x86_64"))]
    false
});

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn is_slow(from: usize, to: usize, length: usize) -> bool {
    length >= PAGE && (1..32).contains(&(to.wrapping_sub(from) % PAGE)) && *IS_AMD
}

/// Calls `copy` with a buffer, a position and a length for each piece of a copy from `from`.
/// `None` if the thread is too near its end to have a buffer.
pub(crate) fn in_pieces<E>(
    from: usize,
    length: usize,
    mut copy: impl FnMut(*mut u8, usize, usize) -> Result<(), E>,
) -> Option<Result<(), E>> {
    let each = |buffer: &RefCell<Vec<u8>>| {
        let mut buffer = buffer.borrow_mut();
        buffer.resize(PIECE + PAGE, 0);
        let skip = from
            .wrapping_add(PAGE / 2)
            .wrapping_sub(buffer.as_ptr().addr())
            % PAGE;
        (0..length)
            .step_by(PIECE)
            .try_for_each(|at| copy(buffer[skip..].as_mut_ptr(), at, PIECE.min(length - at)))
    };
    BUFFER.try_with(each).ok()
}
