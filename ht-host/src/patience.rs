//! How a rank waits before it sleeps: it spins, then yields.

use std::cell::Cell;
use std::time::{Duration, Instant};

use ht_core::Pause;

use crate::options::{Options, SPIN_TIME, YIELD_TIME};

/// Most waits end within this many polls, before their time starts to count.
const QUICK_SPINS: u32 = 64;
const QUICK_YIELDS: u32 = 8;
/// A yield that takes this long has let another thread run.
const SLOW_YIELD: Duration = Duration::from_micros(8);
/// A yield that takes this long has lost a whole time slice to a thread that never waits. A
/// sleeper would have had its CPU back as soon as it was rung, so for a while the rank sleeps.
const LOST_SLICE: Duration = Duration::from_millis(1);
/// Fewer than this, close together, are accidents such as another rank's start.
const LOSSES_TO_BE_WARY: u32 = 3;
/// So many quick yields make up for a loss.
const YIELDS_A_LOSS: u32 = 8;
const WARY_TIME: Duration = Duration::from_millis(30);

thread_local! {
    /// Lost slices, in yields that would make up for them.
    static LOSSES: Cell<u32> = const { Cell::new(0) };
    static WARY_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
    static WAITING_SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
    /// Whether this thread's last yield showed that something else, such as another job, wants
    /// its CPU. Spinning would then delay the very peer that it waits for.
    static CONTENDED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Patience {
    /// Zero if the ranks outnumber the CPUs.
    spin: Duration,
    total: Duration,
    quick_polls: u32,
}

impl Patience {
    pub fn new(options: &Options, crowded: bool) -> Self {
        let spin = Duration::from_micros(if crowded { 0 } else { options.get(&SPIN_TIME) });
        let total = spin + Duration::from_micros(options.get(&YIELD_TIME));
        let quick_polls = match (spin.is_zero(), total.is_zero()) {
            (false, _) => QUICK_SPINS,
            (true, false) => QUICK_YIELDS,
            (true, true) => 0,
        };
        Self {
            spin,
            total,
            quick_polls,
        }
    }

    #[inline]
    pub fn pause(&self, polls: u32) -> Pause {
        if polls >= self.quick_polls {
            return self.timed_pause(polls == self.quick_polls);
        }
        if self.spin.is_zero() {
            return offer_cpu(Instant::now());
        }
        std::hint::spin_loop();
        Pause::Poll
    }

    fn timed_pause(&self, first: bool) -> Pause {
        let now = Instant::now();
        let since = WAITING_SINCE.get().filter(|_| !first).unwrap_or(now);
        WAITING_SINCE.set(Some(since));
        let waited = now - since;
        if waited >= self.total {
            return Pause::Sleep;
        }
        if waited >= self.spin || CONTENDED.get() {
            return offer_cpu(now);
        }
        Pause::Poll
    }
}

fn offer_cpu(now: Instant) -> Pause {
    if WARY_UNTIL.get().is_some_and(|until| now < until) {
        return Pause::Sleep;
    }
    rustix::thread::sched_yield();
    note_yield(now, Instant::now());
    Pause::Poll
}

fn note_yield(start: Instant, end: Instant) {
    let took = end - start;
    CONTENDED.set((SLOW_YIELD..LOST_SLICE).contains(&took));
    if took < LOST_SLICE {
        return LOSSES.set(LOSSES.get().saturating_sub(1));
    }
    let enough = (LOSSES_TO_BE_WARY - 1) * YIELDS_A_LOSS;
    if LOSSES.get() >= enough {
        WARY_UNTIL.set(Some(end + WARY_TIME));
    } else {
        LOSSES.set(LOSSES.get() + YIELDS_A_LOSS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wait_lasts_its_time_and_then_sleeps() {
        for crowded in [false, true, false] {
            let patience = Patience::new(&Options::default(), crowded);
            WARY_UNTIL.set(None);
            let start = Instant::now();
            assert!((0..10_000_000).any(|polls| patience.pause(polls) == Pause::Sleep));
            assert!(start.elapsed() >= patience.total || WARY_UNTIL.take().is_some());
        }
    }

    #[test]
    fn lost_time_slices_make_a_rank_sleep_for_a_while() {
        let start = Instant::now();
        note_yield(start, start + SLOW_YIELD);
        for _ in 0..LOSSES_TO_BE_WARY {
            assert_eq!(WARY_UNTIL.get(), None);
            note_yield(start, start + LOST_SLICE);
        }
        assert_eq!(offer_cpu(start + WARY_TIME), Pause::Sleep);
        assert_eq!(offer_cpu(start + LOST_SLICE + WARY_TIME), Pause::Poll);
    }

    #[test]
    fn no_time_means_sleeping_at_once() {
        let mut options = Options::default();
        options.set("yield_time", "0").unwrap();
        assert_eq!(Patience::new(&options, true).pause(0), Pause::Sleep);
        assert_eq!(Patience::new(&options, false).pause(0), Pause::Poll);
    }
}
