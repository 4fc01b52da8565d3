//! Whether a peer's core shares a cache with this rank's. If not, data reaches it faster through
//! memory than from this core's cache.
//!
//! It is timed, because a virtual machine hides its cores' places and moves them at any moment.

use core::time::Duration;

use super::copy::LEAST_STRING_COPY;
use crate::{Features, Platform};

/// A line takes 20 to 50 ns from a shared cache, and 90 ns or more from another.
const NEAR: Duration = Duration::from_nanos(70);

/// What the latest timings say. One stray timing does not change a settled verdict.
#[derive(Clone, Copy, Debug)]
pub struct Proximity {
    /// From 0 for surely near.
    distance: u8,
    /// Long writes since the last timing.
    writes: u8,
}

impl Proximity {
    const SURELY_FAR: u8 = 3;
    /// A settled verdict is checked after so many long writes.
    const CHECK_EVERY: u8 = 8;
    /// It counts as near, where a wrong guess costs less.
    pub const UNKNOWN: Self = Self {
        distance: 0,
        writes: Self::CHECK_EVERY,
    };

    #[cfg(test)]
    pub(super) const FAR: Self = Self {
        distance: Self::SURELY_FAR,
        writes: 0,
    };

    /// Never true without [`Features::STREAMS`].
    #[inline(always)]
    pub fn is_far(self) -> bool {
        self.distance > Self::SURELY_FAR / 2
    }

    /// Whether so many bytes for the peer are to be written past this core's cache.
    #[inline(always)]
    pub fn bypasses_cache(self, length: usize) -> bool {
        length >= LEAST_STRING_COPY && self.is_far()
    }

    /// Notes that so many bytes are written for the peer.
    #[inline(always)]
    pub fn count_write(&mut self, length: usize) {
        if length >= LEAST_STRING_COPY {
            self.writes = self.writes.saturating_add(1);
        }
    }

    /// Whether it is time to [`measure`](Self::measure).
    #[inline(always)]
    pub fn is_due(self, platform: &impl Platform) -> bool {
        self.wants_timing() && platform.features().has(Features::STREAMS)
    }

    #[inline(always)]
    fn wants_timing(self) -> bool {
        self.writes >= Self::CHECK_EVERY
    }

    /// Times `read_line`, which reads a line of the peer's and says whether that has changed.
    #[inline(never)]
    pub fn measure(&mut self, platform: &impl Platform, read_line: impl FnOnce() -> bool) {
        // Without the fences the read would begin before the clock's.
        let fenced_now = || (platform.now(), super::copy::hold_back_loads()).0;
        let (idle, start) = (fenced_now(), fenced_now());
        let has_changed = read_line();
        let line_time = fenced_now().saturating_sub(start);
        if has_changed {
            self.note(line_time.saturating_sub(start.saturating_sub(idle)));
        }
    }

    fn note(&mut self, line_time: Duration) {
        self.distance = match line_time < NEAR {
            true => self.distance.saturating_sub(1),
            false => Self::SURELY_FAR.min(self.distance + 1),
        };
        if matches!(self.distance, 0 | Self::SURELY_FAR) {
            self.writes = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_two_timings_to_change_the_verdict() {
        let mut proximity = Proximity::UNKNOWN;
        let verdicts = [25, 900, 25, 110, 110, 110, 25, 110, 25, 25].map(|nanoseconds| {
            proximity.note(Duration::from_nanos(nanoseconds));
            u8::from(proximity.is_far())
        });
        assert_eq!(verdicts, [0, 0, 0, 0, 1, 1, 1, 1, 1, 0]);
    }

    #[test]
    fn a_settled_verdict_is_checked_only_after_long_writes() {
        let mut proximity = Proximity::UNKNOWN;
        proximity.note(Duration::MAX);
        assert!(proximity.wants_timing());
        proximity.note(Duration::ZERO);
        (0..1000).for_each(|_| proximity.count_write(100));
        (1..Proximity::CHECK_EVERY).for_each(|_| proximity.count_write(4096));
        assert!(!proximity.wants_timing());
        proximity.count_write(4096);
        assert!(proximity.wants_timing());
    }
}
