//! The copy of one run of bytes.

/// glibc's `memcpy` uses `rep movsb` from about 2 KiB. On AMD processors that runs many times
/// slower when the target lies just ahead of the source within a page, as neighbouring `malloc`
/// blocks do. Shorter copies take its vector loop.
///
/// # Safety
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline(always)]
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, length: usize) {
    const PIECE: usize = 1024;
    #[cold]
    unsafe fn in_pieces(from: *const u8, to: *mut u8, length: usize) {
        for at in (0..length).step_by(PIECE) {
            // SAFETY: a part of the whole copy.
            unsafe { (to.add(at)).copy_from_nonoverlapping(from.add(at), PIECE.min(length - at)) }
        }
    }
    let ahead = to.addr().wrapping_sub(from.addr()) % 4096;
    // SAFETY: passed on from the caller.
    unsafe {
        if cfg!(target_arch = "x86_64") && length > PIECE && (1..32).contains(&ahead) {
            in_pieces(from, to, length)
        } else {
            to.copy_from_nonoverlapping(from, length)
        }
    }
}
