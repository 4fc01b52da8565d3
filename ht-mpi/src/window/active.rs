//! Post, start, complete and wait (MPI 5.0, section 12.5.2), and the checks that fences share.

use portable_atomic::Ordering::Relaxed;

use super::control::has_reached;
use super::remote::Word;
use super::{Access, Event, Fence, Location, Member, OutOfTurn, State, Window, out_of_turn};
use crate::Result;
use crate::engine::Engine;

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
            state.count_up(
                engine,
                (Word::Posts, state.me().control.posts(rank)),
                origin,
            );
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

/// Whether all the targets of [`start`] have posted, so that no operation will wait for that.
pub(crate) fn try_see_posts(engine: &Engine, window: &Window) -> Option<Result<()>> {
    let state = &**window.0;
    for (rank, target) in state.members.iter().enumerate() {
        if target.access.load(Relaxed) == Access::REQUESTED {
            let seen = state.unless_lost(engine, state.has_posted(engine, rank).then_some(()))?;
            if let Err(error) = seen.and_then(|()| state.accept_post(engine, rank)) {
                return Some(Err(error));
            }
        }
    }
    Some(Ok(()))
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
            state.count_up(
                engine,
                (Word::Completes, state.me().control.completes(rank)),
                target,
            );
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

/// [`wait`], if that needs no more waiting.
pub(crate) fn try_wait(engine: &Engine, window: &Window) -> Option<Result<()>> {
    let ended = window
        .0
        .unless_lost(engine, window.0.try_to_end_exposure(engine))?;
    Some(ended.map(|()| window.observe(engine, Event::Exposed)))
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

impl State {
    /// Adds one to a word of this rank's control block, for which `reader` may be waiting.
    fn count_up(&self, engine: &Engine, (name, word): (Word, Location), reader: &Member) {
        let (fabric, count) = (engine.fabric(), word.peek(engine.fabric()).wrapping_add(1));
        word.store(fabric, count);
        self.signal(engine, reader, name, count);
    }

    /// Whether a word of `writer` has counted up to `goal`.
    #[inline(always)]
    pub(super) fn has_counted(
        &self,
        engine: &Engine,
        writer: &Member,
        word: Location,
        goal: u32,
    ) -> bool {
        has_reached(word.load(engine.fabric()), goal) || self.lacks::<()>(engine, writer).is_some()
    }

    /// Fails if a word of `writer` is further past `goal` than any rank can get.
    #[inline(always)]
    pub(super) fn check_lead(
        &self,
        engine: &Engine,
        writer: &Member,
        word: Location,
        goal: u32,
    ) -> Result<()> {
        /// The rounds of two fences.
        const LEAD: i32 = 2 * ht_core::MAX_RANKS.ilog2() as i32;
        if word.load(engine.fabric()).wrapping_sub(goal) as i32 > LEAD {
            let peer = writer.peer.into();
            return Err(ht_core::Error::Corrupt { peer }.into());
        }
        Ok(())
    }

    /// The word in which `rank` counts its posts for this rank, and the count that the next epoch needs.
    #[inline(always)]
    fn awaited_post(&self, engine: &Engine, rank: usize) -> (Location, u32) {
        let completed = self.me().control.completes(rank).peek(engine.fabric());
        (
            self.members[rank]
                .control
                .posts(self.number_at(&self.members[rank])),
            completed.wrapping_add(1),
        )
    }

    #[inline(always)]
    fn has_posted(&self, engine: &Engine, rank: usize) -> bool {
        let (word, goal) = self.awaited_post(engine, rank);
        self.has_counted(engine, &self.members[rank], word, goal)
    }

    #[inline(always)]
    fn accept_post(&self, engine: &Engine, rank: usize) -> Result<()> {
        let target = &self.members[rank];
        if self.has_atomics() {
            let (word, goal) = self.awaited_post(engine, rank);
            self.check_lead(engine, target, word, goal)?;
        }
        target.access.store(Access::GRANTED, Relaxed);
        Ok(())
    }

    #[cold]
    pub(super) fn await_post(&self, engine: &Engine, rank: usize) -> Result<()> {
        if self.members[rank].access.load(Relaxed) == Access::NONE {
            return Err(out_of_turn("no epoch is open at the target").with_peer(rank));
        }
        self.wait_for(engine, &mut || self.has_posted(engine, rank))?;
        self.accept_post(engine, rank)
    }

    fn try_to_end_exposure(&self, engine: &Engine) -> Option<()> {
        let fabric = engine.fabric();
        for (rank, origin) in self.members.iter().enumerate() {
            if origin.invited.load(Relaxed) {
                let posts = self.me().control.posts(rank).peek(fabric);
                if !has_reached(
                    origin
                        .control
                        .completes(self.number_at(origin))
                        .load(fabric),
                    posts,
                ) {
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
