//! A 64-bit clock with one alarm, over a 32-bit counter.
//!
//! It imports nothing of the chip, so that `tests/tests/boards/nrf5340.rs` can run its tests.

use core::time::Duration;

/// The alarm is never further off than this, so the counter is read at least once in each wrap.
const LONGEST_ALARM: u64 = 1 << 31;
/// An alarm this near might pass before the timer has taken its new compare value.
const SHORTEST_ALARM: u64 = 2;
/// Anomaly 160: a core must not go to sleep more than five times in 200 µs.
const BETWEEN_SLEEPS: u64 = 50;

/// A counter of microseconds that wraps.
pub trait Counter {
    fn read(&self) -> u32;

    /// Raises an interrupt when the counter next steps to `count`.
    fn interrupt_at(&self, count: u32);
}

/// All times are in microseconds.
pub struct Clock<C> {
    counter: C,
    latest: u64,
    alarm: u64,
    next_sleep: u64,
}

impl<C: Counter> Clock<C> {
    pub fn new(counter: C) -> Self {
        let mut clock = Self {
            counter,
            latest: 0,
            alarm: 0,
            next_sleep: 0,
        };
        clock.take_alarm();
        clock
    }

    pub fn now(&mut self) -> u64 {
        self.latest += u64::from(self.counter.read().wrapping_sub(self.latest as u32));
        self.latest
    }

    /// Makes the alarm go off at `deadline`, unless it goes off sooner. If it is due already, its
    /// interrupt may never come, so follow this with [`take_alarm`](Self::take_alarm).
    pub fn alarm_by(&mut self, deadline: Duration) {
        let deadline = u64::try_from(deadline.as_micros()).unwrap_or(u64::MAX);
        if deadline < self.alarm {
            self.set_alarm(deadline);
        }
    }

    /// Whether the alarm is due. If so, it is moved far off.
    pub fn take_alarm(&mut self) -> bool {
        let now = self.now();
        let is_due = now + SHORTEST_ALARM >= self.alarm;
        if is_due {
            self.set_alarm(now + LONGEST_ALARM);
        }
        is_due
    }

    /// Whether the core may go to sleep now. If so, it is taken to do that.
    pub fn take_sleep(&mut self) -> bool {
        let now = self.now();
        let is_allowed = now >= self.next_sleep;
        if is_allowed {
            self.next_sleep = now + BETWEEN_SLEEPS;
        }
        is_allowed
    }

    fn set_alarm(&mut self, time: u64) {
        self.alarm = time;
        self.counter.interrupt_at(time as u32);
    }
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    use super::*;

    const WRAP: u64 = 1 << 32;

    #[derive(Default)]
    struct Timer {
        time: Cell<u64>,
        compare: Cell<u32>,
    }

    impl Timer {
        fn at(time: u64) -> Self {
            let timer = Self::default();
            timer.time.set(time);
            timer
        }

        /// Lets time pass until the interrupt, and returns the time then.
        fn run_to_interrupt(&self) -> u64 {
            let next = self.time.get() + 1;
            self.time
                .set(next + u64::from(self.compare.get().wrapping_sub(next as u32)));
            self.time.get()
        }
    }

    impl Counter for &Timer {
        fn read(&self) -> u32 {
            self.time.get() as u32
        }

        fn interrupt_at(&self, count: u32) {
            self.compare.set(count);
        }
    }

    #[test]
    fn an_idle_clock_keeps_time_over_many_wraps() {
        let timer = Timer::at(5);
        let mut clock = Clock::new(&timer);
        while timer.run_to_interrupt() < 5 * WRAP {
            assert!(clock.take_alarm());
        }
        assert_eq!(clock.now(), timer.time.get());
    }

    #[test]
    fn the_interrupt_comes_at_the_deadline_however_far_off() {
        for deadline in [WRAP - 1, WRAP, WRAP + 7, 3 * WRAP + 1000] {
            let timer = Timer::at(WRAP - 100);
            let mut clock = Clock::new(&timer);
            while clock.now() < deadline {
                clock.alarm_by(Duration::from_micros(deadline));
                assert!(!clock.take_alarm());
                timer.run_to_interrupt();
                assert!(clock.take_alarm());
            }
            assert_eq!(timer.time.get(), deadline);
        }
    }

    #[test]
    fn a_later_deadline_does_not_delay_an_earlier_one() {
        let timer = Timer::at(0);
        let mut clock = Clock::new(&timer);
        for micros in [900, 300, 600] {
            clock.alarm_by(Duration::from_micros(micros));
        }
        // Its microseconds do not fit 64 bits, and the low 64 are zeroes.
        clock.alarm_by(Duration::from_secs(1 << 60));
        assert_eq!(timer.run_to_interrupt(), 300);
    }

    #[test]
    fn a_deadline_that_the_timer_could_miss_is_due_once() {
        for deadline in [0, 999, 1000, 1001] {
            let timer = Timer::at(1000);
            let mut clock = Clock::new(&timer);
            clock.alarm_by(Duration::from_micros(deadline));
            assert!(clock.take_alarm() && !clock.take_alarm(), "{deadline}");
        }
    }

    #[test]
    fn no_six_sleeps_start_within_200_microseconds() {
        let timer = Timer::at(0);
        let mut clock = Clock::new(&timer);
        let sleeps: [u64; 20] = core::array::from_fn(|_| {
            while !clock.take_sleep() {
                timer.time.update(|time| time + 1);
            }
            timer.time.get()
        });
        for six in sleeps.windows(6) {
            assert!((201..400).contains(&(six[5] - six[0])), "{sleeps:?}");
        }
    }
}
