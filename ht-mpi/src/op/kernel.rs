//! The loop around an operation, in the widest vector instructions that pay.

use core::mem::MaybeUninit;

/// Sets `out[i] = left[i] ∘ right[i]` over `bytes` of packed values, at any alignment.
/// `out` may equal either input, but not overlap it otherwise.
pub type Kernel =
    unsafe extern "C" fn(left: *const u8, right: *const u8, out: *mut u8, bytes: usize);

/// An operation on two `T`s.
pub trait Combine<T> {
    /// `left ∘ right`.
    fn combine(left: T, right: T) -> T;
}

/// Bytes that one step of the vector loop handles.
const BLOCK: usize = 64;

const HAS_VECTORS: bool = cfg!(any(target_feature = "sse2", target_feature = "neon"));

/// The [`Kernel`] of `O` on `T`, which has no padding and takes any bits.
pub(super) unsafe extern "C" fn kernel<O: Combine<T>, T: Copy>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    let (left, right, out) = (left.cast(), right.cast(), out.cast());
    // A counter's case, ahead of what the loops need to start.
    if HAS_VECTORS && bytes == size_of::<T>() {
        // SAFETY: the caller's promise.
        return unsafe { combine_all::<O, T>(left, right, out, 1) };
    }
    let count = bytes / size_of::<T>();
    #[cfg(all(feature = "host", target_arch = "x86_64"))]
    if const { size_of::<T>() <= 8 } && bytes >= 2 * BLOCK && std::is_x86_feature_detected!("avx2")
    {
        // SAFETY: the caller's promise, and the processor has AVX2.
        return unsafe { with_avx2::<O, T>(left, right, out, count) };
    }
    // SAFETY: the caller's promise.
    unsafe { combine_all::<O, T>(left, right, out, count) }
}

#[cfg(all(feature = "host", target_arch = "x86_64"))]
#[target_feature(enable = "avx2")]
unsafe fn with_avx2<O: Combine<T>, T: Copy>(
    left: *const T,
    right: *const T,
    out: *mut T,
    count: usize,
) {
    // SAFETY: the caller's promise.
    unsafe { combine_all::<O, T>(left, right, out, count) }
}

#[inline(always)]
unsafe fn combine_all<O: Combine<T>, T: Copy>(
    left: *const T,
    right: *const T,
    out: *mut T,
    count: usize,
) {
    let lanes = BLOCK / size_of::<T>();
    let mut index = 0;
    // SAFETY: every index is below `count`, and a block holds `lanes` values.
    unsafe {
        let result = |index: usize| {
            O::combine(
                left.add(index).read_unaligned(),
                right.add(index).read_unaligned(),
            )
        };
        // A whole block is read before any of it is written. The compiler can then use vectors
        // without proving that `out` differs from the inputs, which often it does not.
        while const { HAS_VECTORS && size_of::<T>() <= 16 } && count - index >= lanes {
            let mut block = MaybeUninit::<[u128; BLOCK / 16]>::uninit();
            let block = block.as_mut_ptr().cast::<T>();
            for lane in 0..lanes {
                block.add(lane).write(result(index + lane));
            }
            out.add(index)
                .cast::<u8>()
                .copy_from_nonoverlapping(block.cast(), lanes * size_of::<T>());
            index += lanes;
        }
        while index < count {
            out.add(index).write_unaligned(result(index));
            index += 1;
        }
    }
}
