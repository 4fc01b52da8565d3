//! Two copies through a buffer, in place of a single one that `ht-core`'s tuning finds slow.

use std::cell::RefCell;
use std::sync::LazyLock;

use ht_core::internal;

const PAGE: usize = 4096;
/// Small enough to stay in the second-level cache.
const PIECE: usize = 64 << 10;

/// Measured once in a process. What is used in its place needs AVX.
pub(crate) static STRING_COPY_IS_SLOW: LazyLock<bool> = LazyLock::new(|| {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx") && internal::string_copy_is_slow(&crate::os::now);
    #[cfg(not(target_arch = "x86_64"))]
    false
});

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Calls `copy` with a buffer, a position and a length for each piece of a copy. `None` if a single
/// copy is not slow, or if the thread is ending and has no buffer.
pub(super) fn if_slow<E>(
    from: usize,
    to: usize,
    length: usize,
    mut copy: impl FnMut(*mut u8, usize, usize) -> Result<(), E>,
) -> Option<Result<(), E>> {
    if length < PAGE || !internal::aliases(from, to) || !*STRING_COPY_IS_SLOW {
        return None;
    }
    let each = |buffer: &RefCell<Vec<u8>>| {
        let mut buffer = buffer.borrow_mut();
        buffer.resize(PIECE + PAGE, 0);
        let half_a_page_on = from.wrapping_add(PAGE / 2);
        let skip = half_a_page_on.wrapping_sub(buffer.as_ptr().addr()) % PAGE;
        let mut pieces = (0..length).step_by(PIECE);
        pieces.try_for_each(|at| copy(buffer[skip..].as_mut_ptr(), at, PIECE.min(length - at)))
    };
    BUFFER.try_with(each).ok()
}
