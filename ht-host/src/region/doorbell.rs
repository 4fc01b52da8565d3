//! A futex on which any number of a rank's threads sleep.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed, Ordering::SeqCst, fence};
use std::time::Duration;

use rustix::thread::futex::{self, Flags};

/// The word is odd while someone listens. A ring adds one, so only the first makes a system call,
/// and every ticket given out before it is void.
#[derive(Clone, Copy)]
pub(crate) struct Doorbell<'a>(pub &'a AtomicU32);

impl Doorbell<'_> {
    pub fn arm(self) -> u32 {
        self.0.fetch_or(1, SeqCst) | 1
    }

    /// The ticket that is valid now, if someone listens.
    pub fn ticket(self) -> Option<u32> {
        Some(self.0.load(SeqCst)).filter(|word| word & 1 != 0)
    }

    /// Returns whether this was the ring that woke the listeners.
    pub fn ring(self) -> bool {
        // Pairs with `arm`: the listener sees what was written before this, or this sees it listen.
        fence(SeqCst);
        let Some(ticket) = self.ticket() else {
            return false;
        };
        let (word, next) = (self.0, ticket.wrapping_add(1));
        let first = word.compare_exchange(ticket, next, SeqCst, Relaxed).is_ok();
        if first {
            futex::wake(self.0, Flags::empty(), i32::MAX as u32).ok();
        }
        first
    }

    /// May return early.
    pub fn sleep(self, ticket: u32, timeout: Option<Duration>) {
        let timeout = timeout.and_then(|timeout| timeout.try_into().ok());
        futex::wait(self.0, Flags::empty(), ticket, timeout.as_ref()).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_ring_counts_and_is_not_lost_to_a_later_listener() {
        let word = AtomicU32::new(u32::MAX - 1);
        let doorbell = Doorbell(&word);
        assert!(!doorbell.ring());
        let ticket = doorbell.arm();
        assert_eq!([doorbell.ring(), doorbell.ring()], [true, false]);
        assert_ne!(doorbell.arm(), ticket);
        doorbell.sleep(ticket, None);
    }

    #[test]
    fn one_ring_wakes_every_sleeper() {
        let word = AtomicU32::new(0);
        let doorbell = Doorbell(&word);
        let start = std::time::Instant::now();
        std::thread::scope(|scope| {
            for ticket in [doorbell.arm(); 4] {
                scope.spawn(move || doorbell.sleep(ticket, Some(Duration::from_secs(60))));
            }
            std::thread::sleep(Duration::from_millis(50));
            doorbell.ring();
        });
        assert!(start.elapsed() < Duration::from_secs(60));
    }
}
