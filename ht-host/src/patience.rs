//! How a rank waits before it sleeps: it spins, then yields.

use std::cell::Cell;
use std::time::{Duration, Instant};

use ht_core::Pause;

use crate::options::{Options, SPIN_TIME, YIELD_TIME};

/// Most waits end within this many polls, and never read the clock.
const QUICK_SPINS: u32 = 64;
const QUICK_YIELDS: u32 = 8;
/// A yield that takes this long has let another thread run.
const SLOW_YIELD: Duration = Duration::from_micros(8);

thread_local! {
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
            rustix::thread::sched_yield();
        } else {
            std::hint::spin_loop();
        }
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
            rustix::thread::sched_yield();
            CONTENDED.set(now.elapsed() >= SLOW_YIELD);
        }
        Pause::Poll
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wait_lasts_its_time_and_then_sleeps() {
        for crowded in [false, true, false] {
            let patience = Patience::new(&Options::default(), crowded);
            let start = Instant::now();
            assert!((0..10_000_000).any(|polls| patience.pause(polls) == Pause::Sleep));
            assert!(start.elapsed() >= patience.total);
        }
    }

    #[test]
    fn no_time_means_sleeping_at_once() {
        let mut options = Options::default();
        options.set("yield_time", "0").unwrap();
        assert_eq!(Patience::new(&options, true).pause(0), Pause::Sleep);
        assert_eq!(Patience::new(&options, false).pause(0), Pause::Poll);
    }
}
