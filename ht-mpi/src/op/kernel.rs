//! The loops that run an operation over packed values.
//!
//! They use pointers and make no references, so operands that overlap give a wrong result at
//! worst.

use core::marker::PhantomData;
use core::mem::{MaybeUninit, transmute};

use bytemuck::{Pod, Zeroable};

use super::Reduction;
use super::arithmetic::{Combine, Pair};
use crate::buffer::{Bytes, BytesMut};
use crate::datatype::{Complex, Element};

/// Two inputs that can be read for `len` bytes, and an output that can be written for as many.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    len: usize,
    memory: PhantomData<BytesMut<'a>>,
}

impl<'a> Operands<'a> {
    #[inline(always)]
    pub fn new(left: Bytes<'a>, right: Bytes<'a>, out: BytesMut<'a>) -> Self {
        Self {
            left: left.as_ptr(),
            right: right.as_ptr(),
            out: out.as_mut_ptr(),
            len: out.len().min(left.len()).min(right.len()),
            memory: PhantomData,
        }
    }

    #[inline(always)]
    pub fn into_raw(self) -> (*const u8, *const u8, *mut u8, usize) {
        (self.left, self.right, self.out, self.len)
    }
}

/// The loop of one predefined operation on one type. It touches no more than `bytes` of each
/// operand, at any alignment.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Kernel(
    unsafe extern "C" fn(left: *const u8, right: *const u8, out: *mut u8, bytes: usize),
);

impl Kernel {
    /// For `MPI_REPLACE`: as in an accumulate, the origin is on the left.
    pub(super) const REPLACE: Self = Self(replace);
    /// For `MPI_NO_OP`.
    pub(super) const KEEP: Self = Self(keep);
    /// The sum of one integer of at most 8 bytes. As a constant, it needs no call.
    pub const ADD_WORD: Self = Self(add_word);

    pub(super) const fn of<O: Combine<T>, T: Pod>() -> Self {
        Self(kernel::<O, T>)
    }

    /// As [`Reduction::apply`].
    #[inline(always)]
    pub fn apply(self, left: Bytes<'_>, right: Bytes<'_>, out: BytesMut<'_>) {
        self.run(Operands::new(left, right, out));
    }

    #[inline(always)]
    pub(super) fn run(self, operands: Operands<'_>) {
        // SAFETY: a kernel keeps within the length, which `Operands` has checked.
        unsafe { (self.0)(operands.left, operands.right, operands.out, operands.len) }
    }
}

// SAFETY: it is packed, so it has no bytes but those of its fields.
unsafe impl<V: Pod, I: Pod> Zeroable for Pair<V, I> {}
// SAFETY: as above.
unsafe impl<V: Pod, I: Pod> Pod for Pair<V, I> {}
// SAFETY: two fields of one type leave no padding.
unsafe impl<T: Pod> Zeroable for Complex<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Pod for Complex<T> {}

unsafe extern "C" fn replace(left: *const u8, _right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: `Kernel::run` gives `bytes` of each.
    unsafe { out.copy_from(left, bytes) }
}

unsafe extern "C" fn keep(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    if right != out {
        // SAFETY: `Kernel::run` gives `bytes` of each.
        unsafe { replace(right, left, out, bytes) }
    }
}

#[inline(always)]
unsafe extern "C" fn add_word(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    let bytes = bytes.min(8);
    // SAFETY: `Kernel::run` gives `bytes` of each, and they fit a word.
    unsafe {
        let [left, right] = [left, right].map(|from| {
            let mut word = [0; 8];
            from.copy_to_nonoverlapping(word.as_mut_ptr(), bytes);
            u64::from_le_bytes(word)
        });
        out.copy_from_nonoverlapping(left.wrapping_add(right).to_le_bytes().as_ptr(), bytes);
    }
}

/// Bytes that one step of the vector loop handles.
const BLOCK: usize = 128;

const HAS_VECTORS: bool = cfg!(any(target_feature = "sse2", target_feature = "neon"));

/// The smallest cores move an unaligned value a byte at a time, so a loop is long and a call in it costs little.
const SHARES_LOOPS: bool = cfg!(not(target_has_atomic = "32"));

#[cfg(all(feature = "std", target_arch = "x86_64"))]
mod avx2 {
    #[inline(always)]
    pub fn is_detected() -> bool {
        std::is_x86_feature_detected!("avx2")
    }
}

#[cfg(not(all(feature = "std", target_arch = "x86_64")))]
mod avx2 {
    #[inline(always)]
    pub fn is_detected() -> bool {
        false
    }
}

unsafe extern "C" fn kernel<O: Combine<T>, T: Pod>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    let (left, right, out) = (left.cast(), right.cast(), out.cast());
    let count = bytes / size_of::<T>();
    // SAFETY: `Kernel::run` gives `bytes` of each, and AVX2 is used only where it is detected.
    unsafe {
        if SHARES_LOOPS {
            combine_by(left, right, out, count, O::combine)
        // One value, such as a counter, skips the setup of the loops.
        } else if HAS_VECTORS && bytes == size_of::<T>() {
            combine_all::<O, T>(left, right, out, 1)
        } else if const { size_of::<T>() <= 8 } && bytes >= BLOCK && avx2::is_detected() {
            with_avx2::<O, T>(left, right, out, count)
        } else {
            combine_all::<O, T>(left, right, out, count)
        }
    }
}

/// One loop for all operations on a type.
#[inline(never)]
unsafe fn combine_by<T: Pod>(
    left: *const T,
    right: *const T,
    out: *mut T,
    count: usize,
    combine: fn(T, T) -> T,
) {
    for index in 0..count {
        // SAFETY: `kernel` gives `count` values of each.
        unsafe {
            let result = combine(
                left.add(index).read_unaligned(),
                right.add(index).read_unaligned(),
            );
            out.add(index).write_unaligned(result);
        }
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
unsafe fn with_avx2<O: Combine<T>, T: Pod>(
    left: *const T,
    right: *const T,
    out: *mut T,
    count: usize,
) {
    // SAFETY: `kernel` gives `count` values of each.
    unsafe { combine_all::<O, T>(left, right, out, count) }
}

#[inline(always)]
unsafe fn combine_all<O: Combine<T>, T: Pod>(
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

/// A user's closure and the loop that calls it, without their types.
#[derive(Clone, Copy)]
pub(super) struct Closure<'a> {
    closure: *const (),
    each: unsafe fn(*const (), *const u8, *const u8, *mut u8, usize),
    borrow: PhantomData<&'a ()>,
}

// SAFETY: it stands for a shared reference to a closure that is `Sync`.
unsafe impl Send for Closure<'_> {}
// SAFETY: as above.
unsafe impl Sync for Closure<'_> {}

impl<'a> Closure<'a> {
    pub fn new<T: Element, F: Fn(T, T) -> T + Sync>(closure: &'a F) -> Self {
        Self {
            closure: core::ptr::from_ref(closure).cast(),
            each: each::<T, F>,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub fn run(&self, operands: Operands<'_>) {
        let (left, right, out, len) = operands.into_raw();
        // SAFETY: `each` is for the type of the closure, which is borrowed for `'a`.
        unsafe { (self.each)(self.closure, left, right, out, len) }
    }
}

unsafe fn each<T: Element, F: Fn(T, T) -> T>(
    closure: *const (),
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    let size = T::DATATYPE.size();
    // SAFETY: `Closure::run` gives an `F`, and `bytes` of each operand. Unpacking fills all of a
    // `T` but its padding, with bits that `Element` says are valid.
    unsafe {
        let load = |packed: *const u8| {
            let mut value = MaybeUninit::<T>::uninit();
            T::DATATYPE.unpack(value.as_mut_ptr().cast(), 1, 0, packed, size);
            value.assume_init()
        };
        for at in (0..bytes / size.max(1)).map(|index| index * size) {
            let result = (*closure.cast::<F>())(load(left.add(at)), load(right.add(at)));
            T::DATATYPE.pack((&raw const result).cast(), 1, 0, out.add(at), size);
        }
    }
}

impl Reduction<'_> {
    /// The same reduction, for an operation that outlives the borrow of a user's closure.
    ///
    /// # Safety
    /// The closure stays in place until every operation that gets the result has ended.
    #[inline(always)]
    pub unsafe fn unbound(self) -> Reduction<'static> {
        // SAFETY: only the lifetime differs.
        unsafe { transmute(self) }
    }
}
