//! The copy loops.

use core::mem::MaybeUninit;

use super::Proximity;

/// The lines of a shorter fragment all move at once, so dirtying them gains nothing.
pub(super) const LEAST_TO_DIRTY: usize = 512;
/// The C library copies less than this with a vector loop, and more with the string instruction.
pub(super) const LEAST_STRING_COPY: usize = 2048;

/// Copies bytes, and up to 32 without a call.
///
/// # Safety
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy_short(from: *const u8, to: *mut u8, length: usize) {
    /// Covers `N` to `2 * N` bytes with two copies that may overlap.
    #[inline(always)]
    unsafe fn ends<const N: usize>(from: *const u8, to: *mut u8, length: usize) {
        // SAFETY: `length` is at least `N`.
        unsafe {
            to.copy_from_nonoverlapping(from, N);
            to.add(length - N)
                .copy_from_nonoverlapping(from.add(length - N), N);
        }
    }
    // SAFETY: each arm stays within `length`.
    unsafe {
        match length {
            // Small cores have no unaligned words, and their `memcpy` is slow to start.
            ..=32 if size_of::<usize>() < 8 && (from.addr() | to.addr() | length) & 3 == 0 => {
                for index in 0..length / 4 {
                    // Volatile, or the compiler would make it that call again.
                    let word = from.cast::<MaybeUninit<u32>>().add(index).read_volatile();
                    to.cast::<MaybeUninit<u32>>().add(index).write(word);
                }
            }
            _ if size_of::<usize>() < 8 => to.copy_from_nonoverlapping(from, length),
            8..=16 => ends::<8>(from, to, length),
            4..8 => ends::<4>(from, to, length),
            17..=32 => ends::<16>(from, to, length),
            0 => {}
            _ => to.copy_from_nonoverlapping(from, length),
        }
    }
}

/// Copies between a program's buffers, in short pieces if they [alias](super::aliases).
///
/// # Safety
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, length: usize) {
    const PIECE: usize = LEAST_STRING_COPY / 2;
    #[cold]
    #[inline(never)]
    unsafe fn in_pieces(from: *const u8, to: *mut u8, length: usize) {
        for at in (0..length).step_by(PIECE) {
            // SAFETY: each piece lies within `length`.
            unsafe { (to.add(at)).copy_from_nonoverlapping(from.add(at), PIECE.min(length - at)) }
        }
    }
    // SAFETY: both arms touch exactly the `length` bytes of each side.
    unsafe {
        match length > PIECE && super::aliases(from.addr(), to.addr()) {
            true => in_pieces(from, to, length),
            false => to.copy_from_nonoverlapping(from, length),
        }
    }
}

/// Keeps later loads from starting before all earlier instructions have ended.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn hold_back_loads() {
    // SAFETY: every x86-64 processor has SSE2.
    unsafe { core::arch::x86_64::_mm_lfence() }
}

/// Copies `from` to the start of `to` with the string instruction, if there is one.
pub(super) fn string_copy(from: &[u8], to: &mut [u8]) {
    let to = &mut to[..from.len()];
    #[cfg(not(target_arch = "x86_64"))]
    to.copy_from_slice(from);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the slices are equally long, and Rust keeps the direction flag clear.
    unsafe {
        core::arch::asm!(
            "rep movsb",
            inout("rsi") from.as_ptr() => _,
            inout("rdi") to.as_mut_ptr() => _,
            inout("rcx") to.len() => _,
        );
    }
}

/// Copies to and from fragments in ordinary memory.
///
/// With [`VECTOR_COPIES`](crate::Features::VECTOR_COPIES), the reader also *dirties* the fragment:
/// it writes to each line that it has read. The processor then moves those lines between the two
/// caches once a message, and not twice.
#[derive(Clone, Copy)]
pub(crate) struct Copier {
    pub(super) is_vectored: bool,
}

impl Copier {
    /// Copies a frame's data out, into the cache or `to_memory`, and may overwrite it.
    ///
    /// # Safety
    /// As for [`core::ptr::copy_nonoverlapping`], with `from` writable too.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub unsafe fn read(self, from: *mut u8, to: *mut u8, length: usize, to_memory: bool) {
        // SAFETY: both copies stay within `length`, and a platform with the feature has AVX.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if length >= LEAST_TO_DIRTY && self.is_vectored {
                return avx::read(from, to, length, to_memory);
            }
            copy_short(from, to, length)
        }
    }

    /// Fills a fragment for a reader at that `proximity`.
    ///
    /// # Safety
    /// As for [`core::ptr::copy_nonoverlapping`].
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub unsafe fn write(self, from: *const u8, to: *mut u8, length: usize, proximity: Proximity) {
        // SAFETY: as in `read`.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if length >= LEAST_STRING_COPY && self.is_vectored {
                return match proximity.is_far() {
                    true => avx::write_to_memory(from, to, length),
                    false => avx::write(from, to, length),
                };
            }
            to.copy_from_nonoverlapping(from, length)
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx {
    use core::arch::x86_64::{
        __m256i, _mm_sfence, _mm256_loadu_si256 as load, _mm256_storeu_si256, _mm256_stream_si256,
    };

    use crate::{LINE, region::prefetch_to_write};

    /// How many bytes ahead a writer prefetches.
    const AHEAD: usize = 2048;

    /// Copies `length` bytes, at least a line. The whole lines of `to` are written with `store`,
    /// and `after` gets the position of each once it is done.
    #[inline]
    #[target_feature(enable = "avx")]
    unsafe fn copy(
        (from, to, length): (*const u8, *mut u8, usize),
        store: impl Fn(*mut __m256i, __m256i),
        after: impl Fn(usize),
    ) {
        // A store across two lines costs much more than such a load.
        let first = to.addr().wrapping_neg() % LINE;
        let end = length - (length - first) % LINE;
        // SAFETY: each access is within `length`, and only `store` may need alignment.
        unsafe {
            if first != 0 {
                to.copy_from_nonoverlapping(from, LINE);
            }
            if end != length {
                (to.add(length - LINE)).copy_from_nonoverlapping(from.add(length - LINE), LINE);
            }
            for at in (first..end).step_by(LINE) {
                let halves = [load(from.add(at).cast()), load(from.add(at + 32).cast())];
                store(to.add(at).cast(), halves[0]);
                store(to.add(at + 32).cast(), halves[1]);
                after(at);
            }
        }
    }

    #[target_feature(enable = "avx")]
    pub unsafe fn read(from: *mut u8, to: *mut u8, length: usize, to_memory: bool) {
        // SAFETY: `at` is within `length`, and `from` is writable. The ends are copied before
        // anything is overwritten. The rest is as in `write_to_memory`.
        unsafe {
            let (run, dirty) = ((from.cast_const(), to, length), |at| {
                from.add(at).write_volatile(0)
            });
            if to_memory {
                copy(run, |to, half| _mm256_stream_si256(to, half), dirty);
                _mm_sfence();
            } else {
                copy(run, |to, half| _mm256_storeu_si256(to, half), dirty);
            }
        }
    }

    #[target_feature(enable = "avx")]
    pub unsafe fn write(from: *const u8, to: *mut u8, length: usize) {
        let prefetch = |at: usize| prefetch_to_write(to.wrapping_add(at.min(length - 1)));
        (0..AHEAD).step_by(LINE).for_each(prefetch);
        // SAFETY: the copy stays within `length`, and a prefetch accesses nothing.
        unsafe {
            let store = |to, half| _mm256_storeu_si256(to, half);
            copy((from, to, length), store, |at| prefetch(at + AHEAD));
        }
    }

    /// With non-temporal stores.
    #[target_feature(enable = "avx")]
    pub unsafe fn write_to_memory(from: *const u8, to: *mut u8, length: usize) {
        // SAFETY: `copy` aligns these stores, and the fence orders them before any other access.
        unsafe {
            copy(
                (from, to, length),
                |to, half| _mm256_stream_si256(to, half),
                |_| (),
            );
            _mm_sfence();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_arrives_and_no_other_changes() {
        #[cfg(target_arch = "x86_64")]
        let is_vectored = std::is_x86_feature_detected!("avx");
        #[cfg(not(target_arch = "x86_64"))]
        let is_vectored = false;
        let copier = Copier { is_vectored };
        let data: std::vec::Vec<u8> = (0..5000).map(|at| (at % 251 + 1) as u8).collect();
        let lengths = [0, 1, 511, 512, 513, 575, 2047, 2048, 2049, 4096, 4999];
        let proximities = [Proximity::UNKNOWN, Proximity::FAR];
        for (length, proximity) in lengths
            .into_iter()
            .flat_map(|it| proximities.map(|far| (it, far)))
        {
            let (mut fragment, mut out) = ([0xff; 5002], [0xff; 5002]);
            // SAFETY: each has room for `length` bytes after its first.
            unsafe {
                copier.write(
                    data[1..].as_ptr(),
                    fragment[1..].as_mut_ptr(),
                    length,
                    proximity,
                );
                copier.read(
                    fragment[1..].as_mut_ptr(),
                    out[1..].as_mut_ptr(),
                    length,
                    proximity.is_far(),
                );
            }
            assert_eq!(out[1..=length], data[1..=length]);
            for bytes in [fragment, out] {
                assert_eq!([bytes[0], bytes[length + 1]], [0xff; 2]);
            }
        }
    }
}
