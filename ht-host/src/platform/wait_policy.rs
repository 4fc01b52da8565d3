//! How a rank waits before it sleeps: it spins, then yields.

use std::cell::Cell;
use std::time::{Duration, Instant};

use ht_core::Pause;

use crate::options::{Options, SPIN_TIME, YIELD_TIME};

/// Most waits end within this many polls, before their time starts to count.
const UNTIMED_SPINS: u32 = 64;
const UNTIMED_YIELDS: u32 = 8;
/// After so many yields in an oversubscribed job, the ranks that have work are on other CPUs. The
/// kernel brings one over only to a CPU that is idle.
const OVERSUBSCRIBED_YIELDS: u32 = 48;
/// A yield that takes this long has let another thread run.
const SLOW_YIELD: Duration = Duration::from_micros(8);
/// A yield that takes this long has lost a whole time slice to a thread that never waits. A
/// sleeper would have had its CPU back as soon as it was rung, so for a while the rank sleeps.
const LOST_SLICE: Duration = Duration::from_millis(1);
/// A long yield is no loss if the rank itself ran for at least 1/16 as long before it.
const FAIR_SHARE: u32 = 16;
/// After this many lost slices in quick succession, the rank stops yielding for a while.
const MOST_LOSSES: u32 = 3;
/// This many short yields cancel one lost slice.
const YIELDS_PER_LOSS: u32 = 8;
const NO_YIELD_TIME: Duration = Duration::from_millis(30);

thread_local! {
    /// Recent lost slices, times [`YIELDS_PER_LOSS`].
    static LOSSES: Cell<u32> = const { Cell::new(0) };
    static NO_YIELD_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// When this thread's last long yield ended, unless it has slept since.
    static TURN_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
    static WAITING_SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
    /// Whether this thread's last yield showed that something else, such as another job, wants
    /// its CPU. Spinning would then delay the very peer that it waits for.
    static CONTENDED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct WaitPolicy {
    /// Zero if the ranks outnumber the CPUs.
    spin: Duration,
    total: Duration,
    untimed_polls: u32,
    most_polls: u32,
}

impl WaitPolicy {
    pub fn new(options: &Options, oversubscribed: bool) -> Self {
        let (spin, most_polls) = match oversubscribed {
            true => (Duration::ZERO, OVERSUBSCRIBED_YIELDS),
            false => (Duration::from_micros(options.get(&SPIN_TIME)), u32::MAX),
        };
        let total = spin + Duration::from_micros(options.get(&YIELD_TIME));
        let untimed_polls = match (spin.is_zero(), total.is_zero()) {
            (false, _) => UNTIMED_SPINS,
            (true, false) => UNTIMED_YIELDS,
            (true, true) => 0,
        };
        Self {
            spin,
            total,
            untimed_polls,
            most_polls,
        }
    }

    #[inline]
    pub fn pause(&self, polls: u32) -> Pause {
        if polls >= self.untimed_polls {
            return self.timed_pause(polls);
        }
        if self.spin.is_zero() {
            return yield_cpu(Instant::now());
        }
        std::hint::spin_loop();
        Pause::Poll
    }

    fn timed_pause(&self, polls: u32) -> Pause {
        let (now, first) = (Instant::now(), polls == self.untimed_polls);
        let since = WAITING_SINCE.get().filter(|_| !first).unwrap_or(now);
        WAITING_SINCE.set(Some(since));
        let waited = now - since;
        if waited >= self.total || polls >= self.most_polls {
            return go_to_sleep();
        }
        if waited >= self.spin || CONTENDED.get() {
            return yield_cpu(now);
        }
        Pause::Poll
    }
}

fn go_to_sleep() -> Pause {
    TURN_BEGAN.set(None);
    Pause::Sleep
}

fn yield_cpu(now: Instant) -> Pause {
    if NO_YIELD_UNTIL.get().is_some_and(|until| now < until) {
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
    let enough = (MOST_LOSSES - 1) * YIELDS_PER_LOSS;
    if LOSSES.get() >= enough {
        NO_YIELD_UNTIL.set(Some(end + NO_YIELD_TIME));
    } else {
        LOSSES.set(LOSSES.get() + YIELDS_PER_LOSS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wait_lasts_its_time_and_then_sleeps() {
        for oversubscribed in [false, true, false] {
            let policy = WaitPolicy::new(&Options::default(), oversubscribed);
            NO_YIELD_UNTIL.set(None);
            let start = Instant::now();
            let polls = (0..10_000_000).find(|&polls| policy.pause(polls) == Pause::Sleep);
            let has_expired = start.elapsed() >= policy.total || NO_YIELD_UNTIL.take().is_some();
            assert!(has_expired || oversubscribed && polls == Some(OVERSUBSCRIBED_YIELDS));
            assert!(polls.unwrap() <= policy.most_polls);
        }
    }

    #[test]
    fn lost_time_slices_make_a_rank_sleep_for_a_while() {
        let start = Instant::now();
        note_yield(start, start + SLOW_YIELD);
        for _ in 0..MOST_LOSSES {
            assert_eq!(NO_YIELD_UNTIL.get(), None);
            note_yield(start, start + LOST_SLICE);
        }
        assert_eq!(yield_cpu(start + NO_YIELD_TIME), Pause::Sleep);
        assert_eq!(yield_cpu(start + LOST_SLICE + NO_YIELD_TIME), Pause::Poll);
    }

    #[test]
    fn a_rank_that_works_between_long_yields_has_lost_nothing() {
        let mut now = Instant::now();
        for _ in 0..3 * MOST_LOSSES {
            note_yield(now, now + 3 * LOST_SLICE);
            now += 4 * LOST_SLICE;
        }
        assert_eq!(NO_YIELD_UNTIL.get(), None);
    }

    #[test]
    fn no_time_means_sleeping_at_once() {
        let mut options = Options::default();
        options.set("yield_time", "0").unwrap();
        assert_eq!(WaitPolicy::new(&options, true).pause(0), Pause::Sleep);
        assert_eq!(WaitPolicy::new(&options, false).pause(0), Pause::Poll);
    }
}
