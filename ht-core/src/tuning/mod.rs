//! How data is copied fastest on this processor. Every choice here costs only time if it is wrong,
//! and ranks need not agree on any.
//!
//! The C library and the kernel copy with the processor's string instruction. On some processors it
//! runs ten to twenty times slower if the two ranges [alias](aliases), and up to twice as slow out
//! of another core's cache. A host [measures](string_copy_is_slow) the first as it starts. If it
//! finds it, it turns on [`Features::VECTOR_COPIES`] and, if each rank has a CPU,
//! [`Features::STREAMS`].

#[allow(unsafe_code)]
mod copy;
#[allow(unsafe_code)]
mod fragment;
#[cfg_attr(not(target_arch = "x86_64"), path = "proximity/absent.rs")]
mod proximity;

use core::time::Duration;

pub use copy::{copy, copy_short};
pub use proximity::Proximity;

use crate::{Features, format::PAGE};

impl Features {
    /// Fragments are copied with AVX, which the processor has, and their reader writes to each
    /// line. Only for ordinary, coherent memory whose ranks do not send each other their features.
    #[doc(hidden)]
    pub const VECTOR_COPIES: Self = Self(1 << 31);
    /// A large message goes through fragments while its sender is in a call, since two overlapped
    /// copies beat one by system call, and the distance to each peer is timed. Only for such
    /// memory too.
    #[doc(hidden)]
    pub const STREAMS: Self = Self(1 << 30);
}

/// Whether `to` lies 1 to 31 bytes ahead of `from` within a page, as it does for two neighbouring
/// `malloc` blocks of whole pages.
#[inline(always)]
pub fn aliases(from: usize, to: usize) -> bool {
    cfg!(target_arch = "x86_64") && (1..32).contains(&(to.wrapping_sub(from) % PAGE))
}

/// How many of the bytes that are `left` go in the next fragment, which has that `room`.
///
/// A piece is written while the one before is read, so the longest piece sets the delay. The last
/// two are made even, and those of a scattered buffer, which is slow to copy, are short.
#[inline(always)]
pub(crate) fn piece_length(left: usize, room: usize, is_scattered: bool) -> usize {
    const LONGEST_SCATTERED: usize = 16 << 10;
    match is_scattered {
        true => left.min(room).min(LONGEST_SCATTERED),
        false if left <= room => left,
        false => room.min((left / 2).next_multiple_of(PAGE)),
    }
}

/// Whether a message would not stay in the last cache, beside its source and other ranks' data.
/// It is then written straight to memory, which saves reading what it replaces.
#[inline(always)]
pub(crate) fn exceeds_cache(length: usize) -> bool {
    cfg!(target_arch = "x86_64") && length >= 8 << 20
}

/// Whether the string copy is slow between ranges that [alias](aliases). It takes about 15 µs
/// if so. The best of several timings counts, so an interruption does not change the answer.
pub fn string_copy_is_slow(now: &dyn Fn() -> Duration) -> bool {
    let mut pages = [0; 2 * PAGE];
    let (from, to) = pages.split_at_mut(PAGE);
    let mut best_time = |ahead: usize| {
        let time = |_| {
            let start = now();
            // Several copies, so that reading the clock counts for little.
            (0..4).for_each(|_| copy::string_copy(&from[..PAGE / 2], &mut to[ahead..]));
            now().saturating_sub(start)
        };
        (0..5).map(time).min().unwrap_or_default()
    };
    cfg!(target_arch = "x86_64") && best_time(16) > 4 * best_time(PAGE / 2)
}

#[cfg(all(test, target_arch = "x86_64", not(miri)))]
mod tests {
    use core::cell::Cell;

    use super::*;

    /// The answer if the five aliased copies, and then the five others, take these times.
    fn is_slow(nanoseconds: [u64; 10]) -> bool {
        let calls = Cell::new(0);
        string_copy_is_slow(&|| {
            let call = calls.replace(calls.get() + 1);
            Duration::from_nanos(nanoseconds[call / 2] * (call % 2) as u64)
        })
    }

    #[test]
    fn pieces_fit_their_fragment_and_the_last_two_are_even() {
        let kib =
            |left: usize, is_scattered| piece_length(left << 10, 32 << 10, is_scattered) >> 10;
        assert_eq!(
            [1, 32, 33, 48, 64, 999].map(|left| kib(left, false)),
            [1, 32, 20, 24, 32, 32]
        );
        assert_eq!([1, 20, 999].map(|left| kib(left, true)), [1, 16, 16]);
        assert_eq!(
            [piece_length(300, 256, false), piece_length(300, 0, false)],
            [256, 0]
        );
    }

    #[test]
    fn interruptions_do_not_change_the_measurement() {
        assert!(is_slow([750, 750, 750, 750, 750, 9999, 50, 9999, 60, 9999]));
        assert!(!is_slow([9999, 9999, 60, 9999, 9999, 50, 50, 50, 50, 50]));
        assert!(!is_slow([0; 10]));
    }
}
