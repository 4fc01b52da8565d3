//! Fences, and post, start, complete and wait (MPI 5.0, sections 12.5.1 and 12.5.2).

use portable_atomic::Ordering::Relaxed;

use super::control::has_reached;
use super::{Access, Event, Fence, Location, Member, OutOfTurn, State, Window, out_of_turn};
use crate::Result;
use crate::engine::{Awaited, Engine};
use crate::group::Peer;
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

/// Ends one epoch of all ranks and starts the next; collective.
pub fn fence(engine: &Engine, window: &Window, assertions: Assertions) -> Result<()> {
    let state = &**window.0;
    state.check_no_epoch()?;
    state.check_in_step()?;
    if assertions.no_precede {
        state.check_no_operations()?;
    }
    window.observe(engine, Event::Fencing);
    match state.members.first().and_then(|first| first.atomics) {
        Some(atomics) if state.members.len() <= FEW => state.meet_at_count(engine, atomics),
        _ => state.meet_in_rounds(engine),
    }
    .inspect_err(|_| state.fail(engine))?;
    let next = if assertions.no_succeed {
        Fence::CLOSED
    } else {
        Fence::OPEN
    };
    state.fence.store(next, Relaxed);
    window.observe(engine, Event::Exposed);
    Ok(())
}

/// Lets `origins`, ranks of the window, access this rank's memory until [`wait`].
pub fn post(
    engine: &Engine,
    window: &Window,
    origins: impl Iterator<Item = usize> + Clone,
) -> Result<()> {
    let state = &**window.0;
    origins
        .clone()
        .try_for_each(|rank| state.member(rank).map(drop))?;
    if state.posted.load(Relaxed) {
        return Err(out_of_turn("the last post has not been waited for"));
    }
    state.leave_fence()?;
    state.posted.store(true, Relaxed);
    for rank in origins {
        let origin = &state.members[rank];
        if !origin.invited.load(Relaxed) {
            origin.invited.store(true, Relaxed);
            count_up(engine, state.me().control.posts(rank), origin.peer);
        }
    }
    window.observe(engine, Event::Posted);
    Ok(())
}

/// Opens an epoch at `targets`. It does not wait; the first operation on each of them does.
pub fn start(window: &Window, targets: impl Iterator<Item = usize> + Clone) -> Result<()> {
    let state = &**window.0;
    targets
        .clone()
        .try_for_each(|rank| state.member(rank).map(drop))?;
    state.check_no_access()?;
    state.leave_fence()?;
    state.started.store(true, Relaxed);
    for rank in targets {
        state.members[rank].access.store(Access::REQUESTED, Relaxed);
    }
    Ok(())
}

/// Ends the epoch of [`start`].
pub fn complete(engine: &Engine, window: &Window) -> Result<()> {
    let state = &**window.0;
    if !state.started.load(Relaxed) {
        return Err(out_of_turn("there was no start to complete"));
    }
    state.check_in_step()?;
    window.observe(engine, Event::Completing);
    for (rank, target) in state.members.iter().enumerate() {
        if target.access.load(Relaxed) != Access::NONE {
            target.access.store(Access::NONE, Relaxed);
            count_up(engine, state.me().control.completes(rank), target.peer);
        }
    }
    state.started.store(false, Relaxed);
    Ok(())
}

/// Ends the epoch of [`post`], once all its origins have completed.
pub fn wait(engine: &Engine, window: &Window) -> Result<()> {
    window.0.check_posted()?;
    window
        .0
        .wait(engine, || window.0.try_to_end_exposure(engine))?;
    window.observe(engine, Event::Exposed);
    Ok(())
}

/// Ends the epoch of [`post`] if all its origins have completed.
pub fn test(engine: &Engine, window: &Window) -> Result<bool> {
    window.0.check_posted()?;
    let ended = window.0.try_to_end_exposure(engine).is_some();
    match ended {
        true => window.observe(engine, Event::Exposed),
        false => {
            window.0.check_notices(engine)?;
            super::passive::give_way(engine);
        }
    }
    Ok(ended)
}

/// Adds one to a word of this rank's control block, for which `reader` may be waiting.
fn count_up(engine: &Engine, word: Location, reader: Peer) {
    let fabric = engine.fabric();
    word.store(fabric, word.peek(fabric).wrapping_add(1));
    engine.notify(reader);
}

impl State {
    /// A dissemination barrier in which one growing word stands for all of a rank's flags.
    #[inline(always)]
    fn meet_in_rounds(&self, engine: &Engine) -> Result<()> {
        let (fabric, members) = (engine.fabric(), &*self.members);
        let mut distance = 1;
        while distance < members.len() {
            let at = |rank: usize| &members[rank.checked_sub(members.len()).unwrap_or(rank)];
            let step = self.fence_steps.load(Relaxed).wrapping_add(1);
            self.fence_steps.store(step, Relaxed);
            self.me().control.fence().store(fabric, step);
            engine.notify(at(self.rank + distance).peer);
            let behind = at(self.rank + members.len() - distance);
            self.await_count(engine, behind, behind.control.fence(), step)?;
            distance *= 2;
        }
        Ok(())
    }

    /// A barrier in which each rank adds one to the first member's count, and the last wakes the others.
    #[inline(always)]
    fn meet_at_count(&self, engine: &Engine, atomics: Atomics<'_>) -> Result<()> {
        let fabric = engine.fabric();
        let step = self.fence_steps.load(Relaxed).wrapping_add(1);
        let goal = step.wrapping_mul(self.members.len() as u32);
        let count = atomics.arrive();
        self.fence_steps.store(step, Relaxed);
        // Only the deadlock report reads it.
        self.me().control.fence().store(fabric, step);
        if count == goal {
            let others = (self.members.iter()).filter(|member| member.peer != engine.me());
            others.for_each(|member| engine.notify(member.peer));
            return Ok(());
        }
        if goal.wrapping_sub(count) as usize >= self.members.len() {
            return Err(ht_core::Error::Corrupt { peer: 0 }.into());
        }
        let look = || has_reached(atomics.arrivals(), goal).then_some(());
        if !self.serves && engine.spin(SPINS, |_| look()).is_some() {
            return Ok(());
        }
        let is_late = |member: &&Member| !has_reached(member.control.fence().peek(fabric), step);
        let late = || Some(self.members.iter().find(is_late)?.peer);
        self.wait(engine, || {
            look().or_else(|| engine.lacks(|| Awaited::Member(late(), self.comm.context())))
        })
    }

    /// Waits until a word of `writer` has counted up to `goal`.
    #[inline]
    fn await_count(
        &self,
        engine: &Engine,
        writer: &Member,
        word: Location,
        goal: u32,
    ) -> Result<()> {
        /// No rank gets further ahead than the rounds of two fences.
        const LEAD: u32 = 2 * ht_core::MAX_RANKS.ilog2();
        let look = || has_reached(word.load(engine.fabric()), goal).then_some(());
        self.wait(engine, || look().or_else(|| self.lacks(engine, writer)))?;
        if self.has_atomics() && word.load(engine.fabric()).wrapping_sub(goal) > LEAD {
            let peer = writer.peer;
            return Err(ht_core::Error::Corrupt { peer: peer.into() }.into());
        }
        Ok(())
    }

    #[cold]
    pub(super) fn await_post(&self, engine: &Engine, rank: usize) -> Result<()> {
        let target = &self.members[rank];
        if target.access.load(Relaxed) == Access::NONE {
            return Err(out_of_turn("no epoch is open at the target").with_peer(rank));
        }
        let completed = self.me().control.completes(rank).peek(engine.fabric());
        self.await_count(
            engine,
            target,
            target.control.posts(self.rank),
            completed.wrapping_add(1),
        )?;
        target.access.store(Access::GRANTED, Relaxed);
        Ok(())
    }

    fn try_to_end_exposure(&self, engine: &Engine) -> Option<()> {
        let fabric = engine.fabric();
        for (rank, origin) in self.members.iter().enumerate() {
            if origin.invited.load(Relaxed) {
                let posts = self.me().control.posts(rank).peek(fabric);
                if !has_reached(origin.control.completes(self.rank).load(fabric), posts) {
                    return self.lacks(engine, origin);
                }
                origin.invited.store(false, Relaxed);
            }
        }
        self.posted.store(false, Relaxed);
        Some(())
    }

    fn check_posted(&self) -> Result<()> {
        match self.posted.load(Relaxed) {
            true => Ok(()),
            false => Err(out_of_turn("there was no post to wait for")),
        }
    }

    pub(super) fn check_no_access(&self) -> Result<(), OutOfTurn> {
        let is_open = |member: &Member| member.access.load(Relaxed) != Access::NONE;
        match self.started.load(Relaxed) || self.members.iter().any(is_open) {
            true => Err(OutOfTurn("a lock or a start is still open")),
            false => Ok(()),
        }
    }

    pub(super) fn check_no_epoch(&self) -> Result<(), OutOfTurn> {
        match self.posted.load(Relaxed) {
            true => Err(OutOfTurn("the last post has not been waited for")),
            false => self.check_no_access(),
        }
    }

    #[inline]
    pub(super) fn check_no_operations(&self) -> Result<(), OutOfTurn> {
        match self.fence.load(Relaxed) {
            Fence::USED => Err(OutOfTurn("operations since the last fence need another")),
            _ => Ok(()),
        }
    }

    /// Another kind of epoch starts, so the last fence started none.
    #[inline]
    pub(super) fn leave_fence(&self) -> Result<()> {
        self.check_no_operations()?;
        self.fence.store(Fence::CLOSED, Relaxed);
        Ok(())
    }
}
