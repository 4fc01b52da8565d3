//! A critical section for several cores, from loads, stores and fences alone.

use core::hint::spin_loop;
use core::marker::PhantomData;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, fence};

use crate::{Chip, MAX_CORES, interrupts};

static WANTED_BY: [AtomicBool; MAX_CORES] = [const { AtomicBool::new(false) }; MAX_CORES];

/// The state of an inner section. That of the outermost says whether interrupts were enabled.
const NESTED: u8 = 2;

/// The one-bit algorithm of Burns and Lamport: give way to lower cores, outwait higher ones.
///
/// It masks the calling core's interrupts too.
pub struct CoreLock<C>(PhantomData<C>);

// SAFETY: of two cores that raise their flags and then fence, at least one sees the other's, and
// does not enter until it is lowered. That acquire pairs with the store in `release`.
unsafe impl<C: Chip> critical_section::Impl for CoreLock<C> {
    unsafe fn acquire() -> u8 {
        let were_enabled = interrupts::mask();
        let (lower, rest) = WANTED_BY[..C::CORES].split_at(C::core());
        let (mine, higher) = (&rest[0], &rest[1..]);
        if mine.load(Relaxed) {
            return NESTED;
        }
        let any_of = |flags: &[AtomicBool]| flags.iter().any(|flag| flag.load(Acquire));
        loop {
            mine.store(true, Release);
            fence(SeqCst);
            if !any_of(lower) {
                break;
            }
            mine.store(false, Release);
            while any_of(lower) {
                spin_loop();
            }
        }
        while any_of(higher) {
            spin_loop();
        }
        were_enabled.into()
    }

    unsafe fn release(state: u8) {
        if state != NESTED {
            WANTED_BY[C::core()].store(false, Release);
            // SAFETY: this ends the outermost section.
            unsafe { interrupts::restore(state != 0) };
        }
    }
}
