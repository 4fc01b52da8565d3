//! Fences (MPI 5.0, section 12.5.1).

use portable_atomic::Ordering::Relaxed;

use super::control::has_reached;
use super::remote::Word;
use super::{Event, Fence, Member, State, Window};
use crate::Result;
use crate::engine::{Awaited, Engine};
use crate::shm::Atomics;

/// Up to this many ranks pass a fence sooner by one shared count than in rounds.
const FEW: usize = 8;
/// How often a fence looks at that count, and at nothing else, before it starts to wait.
const SPINS: u32 = 32;

/// What a program says of a fence.
#[derive(Clone, Copy, Default)]
pub struct Assertions {
    /// It completes no operation of this rank.
    pub no_precede: bool,
    /// It starts no epoch.
    pub no_succeed: bool,
}

/// How far this rank has come in a fence.
pub struct Meeting {
    /// To the rank that it waits for, where the ranks meet in rounds.
    distance: usize,
    /// Whether it has done its own part of that round.
    is_waiting: bool,
    assertions: Assertions,
}

/// Ends one epoch of all ranks and starts the next; collective.
pub fn fence(engine: &Engine, window: &Window, assertions: Assertions) -> Result<()> {
    let (state, mut meeting) = (&**window.0, begin_fence(engine, window, assertions)?);
    let has_met = |_| state.have_all_arrived().filter(|&all| all);
    if state.counter().is_none() || state.serves || engine.spin(SPINS, has_met).is_none() {
        let met = state.wait_for(engine, &mut || state.advance_fence(engine, &mut meeting));
        met.inspect_err(|_| state.fail(engine))?;
    }
    end_fence(engine, window, &meeting)
}

/// The part of a [`fence`] before its wait.
#[inline(always)]
pub(crate) fn begin_fence(
    engine: &Engine,
    window: &Window,
    assertions: Assertions,
) -> Result<Meeting> {
    let state = &**window.0;
    state.check_no_epoch()?;
    state.check_in_step()?;
    if assertions.no_precede {
        state.check_no_operations()?;
    }
    window.observe(engine, Event::Fencing);
    if let Some(atomics) = state.counter() {
        (state.arrive(engine, atomics)).inspect_err(|_| state.fail(engine))?;
    }
    Ok(Meeting {
        distance: 1,
        is_waiting: false,
        assertions,
    })
}

/// The rest of a [`fence`], if that needs no more waiting. After an error the window must be failed.
pub(crate) fn try_end_fence(
    engine: &Engine,
    window: &Window,
    meeting: &mut Meeting,
) -> Option<Result<()>> {
    let has_met = window.0.advance_fence(engine, meeting);
    let met = window.0.unless_lost(engine, has_met.then_some(()))?;
    Some(met.and_then(|()| end_fence(engine, window, meeting)))
}

#[inline(always)]
fn end_fence(engine: &Engine, window: &Window, meeting: &Meeting) -> Result<()> {
    let state = &**window.0;
    if state.has_atomics() && state.counter().is_none() {
        let mut rounds = (0..usize::BITS)
            .map(|round| 1 << round)
            .take_while(|&it| it < state.members.len());
        let step = state.fence_steps.load(Relaxed);
        let check = |distance| {
            let behind = state.member_after(state.members.len() - distance);
            state.check_lead(engine, behind, behind.control.fence(), step)
        };
        rounds
            .try_for_each(check)
            .inspect_err(|_| state.fail(engine))?;
    }
    let next = match meeting.assertions.no_succeed {
        true => Fence::CLOSED,
        false => Fence::OPEN,
    };
    state.fence.store(next, Relaxed);
    window.observe(engine, Event::Exposed);
    // All are answered, but one may have been refused.
    state.await_remotes(engine, None)
}

impl State {
    /// The count at which the ranks pass a fence, unless they do that in rounds.
    #[inline(always)]
    fn counter(&self) -> Option<Atomics<'static>> {
        (self.members.first()?.atomics).filter(|_| self.members.len() <= FEW && !self.remotes.any())
    }

    #[inline(always)]
    fn next_step(&self, engine: &Engine) {
        let step = self.fence_steps.load(Relaxed).wrapping_add(1);
        self.fence_steps.store(step, Relaxed);
        self.me().control.fence().store(engine.fabric(), step);
    }

    #[inline(always)]
    fn member_after(&self, distance: usize) -> &Member {
        let rank = self.rank + distance;
        &self.members[rank.checked_sub(self.members.len()).unwrap_or(rank)]
    }

    /// Of a barrier in which each rank adds one to the count, and the last wakes the others.
    #[inline(always)]
    fn arrive(&self, engine: &Engine, atomics: Atomics<'_>) -> Result<()> {
        let count = atomics.arrive();
        // Only the deadlock report reads the word.
        self.next_step(engine);
        if count == self.arrivals_due() {
            let others = (self.members.iter()).filter(|member| member.peer != engine.me());
            others.for_each(|member| engine.notify(member.peer));
        } else if self.arrivals_due().wrapping_sub(count) as usize >= self.members.len() {
            return Err(ht_core::Error::Corrupt { peer: 0 }.into());
        }
        Ok(())
    }

    #[inline(always)]
    fn arrivals_due(&self) -> u32 {
        (self.fence_steps.load(Relaxed)).wrapping_mul(self.members.len() as u32)
    }

    /// `None` if the ranks meet in rounds.
    #[inline(always)]
    fn have_all_arrived(&self) -> Option<bool> {
        Some(has_reached(self.counter()?.arrivals(), self.arrivals_due()))
    }

    /// Goes as far through a fence as it can without waiting. True once it is through.
    #[inline(always)]
    fn advance_fence(&self, engine: &Engine, meeting: &mut Meeting) -> bool {
        let step = || self.fence_steps.load(Relaxed);
        if let Some(have_arrived) = self.have_all_arrived() {
            let is_late =
                |it: &&Member| !has_reached(it.control.fence().peek(engine.fabric()), step());
            let late = || Some(self.members.iter().find(is_late)?.peer);
            let awaited = || Awaited::Member(late(), self.comm.context());
            return have_arrived || engine.lacks::<()>(awaited).is_some();
        }
        // A dissemination barrier, in which one growing word stands for all of a rank's flags.
        while meeting.distance < self.members.len() {
            if !meeting.is_waiting {
                if meeting.distance == 1 && !self.have_remotes_caught_up(engine) {
                    return false;
                }
                self.next_step(engine);
                self.signal(
                    engine,
                    self.member_after(meeting.distance),
                    Word::Fence,
                    step(),
                );
            }
            let behind = self.member_after(self.members.len() - meeting.distance);
            meeting.is_waiting = !self.has_counted(engine, behind, behind.control.fence(), step());
            if meeting.is_waiting {
                return false;
            }
            meeting.distance *= 2;
        }
        true
    }
}
