//! Whether a peer's core shares a cache with this rank's.
//!
//! It is timed, because a virtual machine hides its cores' places and moves them at any moment.

use core::time::Duration;

use crate::{Features, Platform};

/// A line takes 20 to 60 ns from a shared cache, and 100 ns or more from another.
const NEAR: Duration = Duration::from_nanos(80);

/// What the latest timings say, from 0 for surely far. One stray timing does not change a settled
/// verdict.
#[derive(Clone, Copy)]
pub(crate) struct Proximity(u8);

impl Proximity {
    const SURELY_NEAR: u8 = 3;
    /// A settled verdict is checked once in so many rendezvous requests.
    const CHECK_EVERY: u32 = 8;
    pub const UNKNOWN: Self = Self(1);

    fn is_due(self, requests: u32) -> bool {
        requests.is_multiple_of(Self::CHECK_EVERY) || !matches!(self.0, 0 | Self::SURELY_NEAR)
    }

    fn note(&mut self, line_time: Duration) {
        self.0 = match line_time < NEAR {
            true => Self::SURELY_NEAR.min(self.0 + 1),
            false => self.0.saturating_sub(1),
        };
    }

    /// Never true without [`Features::STREAMS_WHEN_NEAR`].
    pub fn is_near(self) -> bool {
        self.0 > Self::SURELY_NEAR / 2
    }

    /// Now and then times `read_line`, which reads a line that the peer has just written.
    /// `requests` counts the rendezvous requests that the peer has answered.
    pub fn measure(&mut self, platform: &impl Platform, requests: u32, read_line: impl FnOnce()) {
        if platform.features().has(Features::STREAMS_WHEN_NEAR) && self.is_due(requests) {
            let (idle, start) = (platform.now(), platform.now());
            read_line();
            let line_time = platform.now().saturating_sub(start);
            self.note(line_time.saturating_sub(start.saturating_sub(idle)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_two_timings_to_change_the_verdict() {
        let mut proximity = Proximity::UNKNOWN;
        let verdicts = [25, 25, 25, 900, 25, 110, 110, 110, 25].map(|nanoseconds| {
            proximity.note(Duration::from_nanos(nanoseconds));
            u8::from(proximity.is_near())
        });
        assert_eq!(verdicts, [1, 1, 1, 1, 1, 1, 0, 0, 0]);
    }

    #[test]
    fn a_settled_verdict_is_checked_now_and_then() {
        let mut proximity = Proximity::UNKNOWN;
        let timed =
            |proximity: Proximity| (0..16).filter(|&request| proximity.is_due(request)).count();
        assert_eq!(timed(proximity), 16);
        proximity.note(Duration::MAX);
        assert_eq!(timed(proximity), 2);
    }
}
