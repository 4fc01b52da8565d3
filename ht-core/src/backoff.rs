//! How long to sleep when a peer has no doorbell.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;

const SHORTEST_MICROS: u32 = 50;

/// Sleeps that grow with the time since a rank last had work.
///
/// Each is an eighth of that time, so a message is noticed at most an eighth late, and an idle
/// rank polls only as often as its longest sleep makes it.
#[derive(Debug)]
pub struct Backoff {
    idle_micros: AtomicU32,
    longest_micros: u32,
}

impl Backoff {
    /// No sleep will be longer than `longest`.
    pub const fn new(longest: Duration) -> Self {
        Self {
            idle_micros: AtomicU32::new(0),
            longest_micros: match longest.as_micros() {
                micros @ ..=0xffff_ffff => micros as u32,
                _ => u32::MAX,
            },
        }
    }

    /// There was work: the next sleep is short again.
    pub fn reset(&self) {
        self.idle_micros.store(0, Relaxed);
    }

    /// The length of the next sleep, in microseconds.
    pub fn next_micros(&self) -> u32 {
        let idle = self.idle_micros.load(Relaxed);
        let micros = (idle / 8).max(SHORTEST_MICROS).min(self.longest_micros);
        self.idle_micros.store(idle.saturating_add(micros), Relaxed);
        micros
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sleeps_grow_to_the_limit_and_shrink_after_work() {
        let backoff = Backoff::new(Duration::from_millis(5));
        let sleeps: [u32; 60] = core::array::from_fn(|_| backoff.next_micros());
        assert!(sleeps.is_sorted());
        assert_eq!([sleeps[0], sleeps[59]], [50, 5000]);
        backoff.reset();
        assert_eq!(backoff.next_micros(), 50);
    }
}
