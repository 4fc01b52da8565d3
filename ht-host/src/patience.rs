//! How a rank waits before it sleeps: it spins, then yields.

use std::cell::Cell;
use std::time::{Duration, Instant};

use ht_core::Pause;

use crate::options::{Options, SPIN_TIME, YIELD_TIME};

/// Most waits end within this many polls, before their time starts to count.
const QUICK_SPINS: u32 = 64;
const QUICK_YIELDS: u32 = 8;
/// After so many yields in a crowd, the ranks that have work are on other CPUs. The kernel brings
/// one over only to a CPU that is idle.
const YIELDS_IN_A_CROWD: u32 = 48;
/// A yield that takes this long has let another thread run.
const SLOW_YIELD: Duration = Duration::from_micros(8);
/// A yield that takes this long has lost a whole time slice to a thread that never waits. A
/// sleeper would have had its CPU back as soon as it was rung, so for a while the rank sleeps.
const LOST_SLICE: Duration = Duration::from_millis(1);
/// A rank that has itself worked for this part of that time has only taken its turn.
const FAIR_SHARE: u32 = 16;
/// Fewer than this, close together, are accidents such as another rank's start.
const LOSSES_TO_BE_WARY: u32 = 3;
/// So many quick yields make up for a loss.
const YIELDS_A_LOSS: u32 = 8;
const WARY_TIME: Duration = Duration::from_millis(30);

thread_local! {
    /// Lost slices, in yields that would make up for them.
    static LOSSES: Cell<u32> = const { Cell::new(0) };
    static WARY_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// When this thread's last long yield ended, unless it has slept since.
    static TURN_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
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
    most_polls: u32,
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
            most_polls: if crowded { YIELDS_IN_A_CROWD } else { u32::MAX },
        }
    }

    #[inline]
    pub fn pause(&self, polls: u32) -> Pause {
        if polls >= self.quick_polls {
            return self.timed_pause(polls);
        }
        if self.spin.is_zero() {
            return offer_cpu(Instant::now());
        }
        std::hint::spin_loop();
        Pause::Poll
    }

    fn timed_pause(&self, polls: u32) -> Pause {
        let (now, first) = (Instant::now(), polls == self.quick_polls);
        let since = WAITING_SINCE.get().filter(|_| !first).unwrap_or(now);
        WAITING_SINCE.set(Some(since));
        let waited = now - since;
        if waited >= self.total || polls >= self.most_polls {
            return go_to_sleep();
        }
        if waited >= self.spin || CONTENDED.get() {
            return offer_cpu(now);
        }
        Pause::Poll
    }
}

fn go_to_sleep() -> Pause {
    TURN_BEGAN.set(None);
    Pause::Sleep
}

fn offer_cpu(now: Instant) -> Pause {
    if WARY_UNTIL.get().is_some_and(|until| now < until) {
        return go_to_sleep();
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
    let turn = (TURN_BEGAN.replace(Some(end))).map_or(Duration::ZERO, |began| start - began);
    if turn >= took / FAIR_SHARE {
        return;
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
            let polls = (0..10_000_000).find(|&polls| patience.pause(polls) == Pause::Sleep);
            let is_tired = start.elapsed() >= patience.total || WARY_UNTIL.take().is_some();
            assert!(is_tired || crowded && polls == Some(YIELDS_IN_A_CROWD));
            assert!(polls.unwrap() <= patience.most_polls);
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
    fn a_rank_that_works_between_long_yields_has_lost_nothing() {
        let mut now = Instant::now();
        for _ in 0..3 * LOSSES_TO_BE_WARY {
            note_yield(now, now + 3 * LOST_SLICE);
            now += 4 * LOST_SLICE;
        }
        assert_eq!(WARY_UNTIL.get(), None);
    }

    #[test]
    fn no_time_means_sleeping_at_once() {
        let mut options = Options::default();
        options.set("yield_time", "0").unwrap();
        assert_eq!(Patience::new(&options, true).pause(0), Pause::Sleep);
        assert_eq!(Patience::new(&options, false).pause(0), Pause::Poll);
    }
}
