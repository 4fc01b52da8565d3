//! The barrier of a disconnect between jobs.

use core::pin::pin;
use core::task::{Context, Poll, Waker};
use core::time::Duration;

use super::Meeting;
use crate::Result;
use crate::collective::Barrier;
use crate::comm::Communicator;
use crate::engine::Engine;

/// Time for a barrier to end here, once it has ended on another rank.
const GRACE: Duration = Duration::from_millis(200);

/// Waits for all ranks of `comm`, unless one of another job finalizes instead: programs let that
/// stand for a disconnect.
pub fn await_parting(engine: &Engine, comm: &Communicator) -> Result<()> {
    let meeting = Meeting::of_all(engine, comm)?;
    let mut barrier = pin!(meeting.take_part(Barrier));
    let mut poll = || match barrier
        .as_mut()
        .poll(&mut Context::from_waker(Waker::noop()))
    {
        Poll::Ready(outcome) => Some(outcome),
        Poll::Pending => None,
    };
    let has_left = || (meeting.group().peers()).any(|peer| engine.is_departed_guest(peer));
    match engine.wait_until(|| poll().map(Some).or_else(|| has_left().then_some(None)))? {
        // A rank that has stopped waiting gives notice.
        Some(outcome) => outcome.or_else(|error| has_left().then_some(()).ok_or(error)),
        None => engine.wait_within(GRACE, poll).map(drop),
    }
}
