//! Whether a peer's core shares a cache with this rank's.
//!
//! It is timed, because a virtual machine hides its cores' places and moves them at any moment.

use core::time::Duration;

use super::record::Record;
use super::{Buffer, Id, Matcher, Messenger, Mode};
use crate::{Features, Platform};

/// A line takes 20 to 60 ns from a shared cache, and 100 ns or more from another.
const NEAR: Duration = Duration::from_nanos(80);

/// What the latest timings say, from 0 for surely far. One stray timing does not change a settled
/// verdict.
#[derive(Clone, Copy)]
pub(super) struct Nearness(u8);

impl Nearness {
    const SURELY_NEAR: u8 = 3;
    /// A settled verdict is checked once in so many requests.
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

    pub fn is_near(self) -> bool {
        self.0 > Self::SURELY_NEAR / 2
    }
}

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    fn may_stream(&self, send: &Record<B>) -> bool {
        let features = self.transport.fabric().features();
        send.mode == Mode::Awaited && features.has(Features::STREAMS_WHEN_NEAR)
    }

    /// Whether the send `id` is better off in fragments than in a single copy.
    pub(super) fn streams_faster(&self, peer: usize, id: Id) -> bool {
        self.may_stream(&self.records[id]) && self.peers[peer].nearness.is_near()
    }

    /// Times the credit line of `peer`, which it wrote as it read the request `id`.
    pub(super) fn sound_distance(&mut self, peer: usize, id: Id) {
        let state = &self.peers[peer];
        if !(self.may_stream(&self.records[id]) && state.nearness.is_due(state.answers)) {
            return;
        }
        let now = || self.transport.fabric().platform().now();
        let (idle, start) = (now(), now());
        self.transport.budget_released_by(peer);
        let line_time = now().saturating_sub(start);
        let clock_time = start.saturating_sub(idle);
        (self.peer(peer).nearness).note(line_time.saturating_sub(clock_time));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_two_timings_to_change_the_verdict() {
        let mut nearness = Nearness::UNKNOWN;
        let verdicts = [25, 25, 25, 900, 25, 110, 110, 110, 25].map(|nanoseconds| {
            nearness.note(Duration::from_nanos(nanoseconds));
            u8::from(nearness.is_near())
        });
        assert_eq!(verdicts, [1, 1, 1, 1, 1, 1, 0, 0, 0]);
    }

    #[test]
    fn a_settled_verdict_is_checked_now_and_then() {
        let mut nearness = Nearness::UNKNOWN;
        let timed =
            |nearness: Nearness| (0..16).filter(|&request| nearness.is_due(request)).count();
        assert_eq!(timed(nearness), 16);
        nearness.note(Duration::MAX);
        assert_eq!(timed(nearness), 2);
    }
}
