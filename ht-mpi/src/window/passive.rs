//! Locks, flushes and sync (MPI 5.0, sections 12.5.3 and 12.5.4).

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::fence;

use super::bakery::LockTarget;
use super::{Access, Event, Member, State, Window, out_of_turn};
use crate::Result;
use crate::engine::{Engine, Sweep};

/// How a lock on a rank's memory is held. Locks are granted in the order of asking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// Together with other shared locks.
    Shared,
    /// By one rank alone.
    Exclusive,
}

/// Opens an epoch at every rank, with shared locks if `checked`.
pub fn lock_all(engine: &Engine, window: &Window, checked: bool) -> Result<()> {
    let state = &**window.0;
    state.begin_lock_all()?;
    // One order on all ranks, so that two of them cannot wait for each other.
    for (rank, target) in state.members.iter().enumerate() {
        (state.acquire(engine, rank, target, checked.then_some(LockKind::Shared)))
            .inspect_err(|_| state.release_all(engine))?;
    }
    state.all_locked.store(true, Relaxed);
    Ok(())
}

/// Ends the epoch of [`lock_all`].
pub fn unlock_all(engine: &Engine, window: &Window) -> Result<()> {
    if !window.0.all_locked.load(Relaxed) {
        return Err(out_of_turn("the ranks were not all locked together"));
    }
    window.observe(engine, Event::Flushing(None, true));
    window.0.release_all(engine);
    window.0.all_locked.store(false, Relaxed);
    window.0.tick(engine);
    window.0.await_remotes(engine, None)
}

/// Orders this rank's loads and stores with those of its peers.
#[inline(always)]
pub fn sync(engine: &Engine, window: &Window) -> Result<()> {
    fence(SeqCst);
    window.0.tick(engine);
    Ok(())
}

impl Window {
    #[inline(always)]
    pub(crate) fn lock(&self, engine: &Engine, rank: usize, kind: Option<LockKind>) -> Result<()> {
        let state = &**self.0;
        state.acquire(engine, rank, state.begin_lock(rank)?, kind)
    }

    #[inline(always)]
    pub(crate) fn unlock(&self, engine: &Engine, rank: usize) -> Result<()> {
        let state = &**self.0;
        let target = state.locked(rank)?;
        if state.all_locked.load(Relaxed) {
            return Err(out_of_turn("the lock belongs to a lock of all ranks"));
        }
        self.observe(engine, Event::Flushing(Some(rank), true));
        state.release(engine, rank, target);
        state.tick(engine);
        state.await_remotes(engine, Some(rank))
    }

    /// Fails unless this rank has locked some rank.
    pub fn check_passive(&self) -> Result<()> {
        match self.0.members.iter().any(Member::is_locked) {
            true => Ok(()),
            false => Err(out_of_turn("no rank is locked")),
        }
    }

    #[inline(always)]
    pub(crate) fn flush(&self, engine: &Engine, rank: Option<usize>, remotely: bool) -> Result<()> {
        let state = &**self.0;
        if let Some(rank) = rank {
            state.locked(rank)?;
        }
        self.observe(engine, Event::Flushing(rank, remotely));
        if remotely && (!state.has_atomics() || state.needs_fence(engine)) {
            fence(SeqCst);
        }
        state.tick(engine);
        match remotely {
            true => state.await_remotes(engine, rank),
            false => Ok(()),
        }
    }

    /// For an operation whose result a program may poll, with no flush between the tries.
    #[inline(always)]
    pub fn note_poll(&self, engine: &Engine) {
        self.0.tick(engine);
    }
}

impl State {
    /// Checks that an epoch at `rank` may begin.
    #[inline(always)]
    pub(super) fn begin_lock(&self, rank: usize) -> Result<&Member> {
        let target = self.member(rank)?;
        if target.access.load(Relaxed) != Access::NONE || self.started.load(Relaxed) {
            return Err(out_of_turn("an epoch is already open").with_peer(rank));
        }
        self.leave_fence().map(|()| target)
    }

    #[inline(always)]
    pub(super) fn begin_lock_all(&self) -> Result<()> {
        self.check_no_access()?;
        self.leave_fence()
    }

    #[inline(always)]
    fn locked(&self, rank: usize) -> Result<&Member> {
        let target = self.member(rank)?;
        match target.is_locked() {
            true => Ok(target),
            false => Err(out_of_turn("the target is not locked").with_peer(rank)),
        }
    }

    #[inline(always)]
    fn acquire(
        &self,
        engine: &Engine,
        rank: usize,
        target: &Member,
        kind: Option<LockKind>,
    ) -> Result<()> {
        match (kind, target.atomics) {
            // Taking a lock is a fence, on which the last unlock may count.
            (None, _) => fence(SeqCst),
            (Some(kind), Some(atomics)) => {
                atomics.lock((engine, &self.comm), rank, kind == LockKind::Exclusive)?
            }
            (Some(kind), None) if let Some(remote) = self.remote(target) => {
                remote.lock(engine, kind)?
            }
            (Some(kind), None) => self.queue_for(engine, LockTarget::Lock(rank), kind)?,
        }
        let access = kind.map_or(Access::ASSUMED, Access::of);
        target.access.store(access, Relaxed);
        Ok(())
    }

    #[inline(always)]
    fn release(&self, engine: &Engine, rank: usize, target: &Member) {
        let access = target.access.load(Relaxed);
        target.access.store(Access::NONE, Relaxed);
        match target.atomics {
            _ if access < Access::SHARED => fence(SeqCst),
            Some(atomics) => atomics.unlock((engine, &self.comm), access == Access::EXCLUSIVE),
            None if let Some(remote) = self.remote(target) => remote.unlock(engine),
            None => self.give_up(engine, LockTarget::Lock(rank)),
        }
    }

    pub(super) fn release_all(&self, engine: &Engine) {
        for (rank, target) in self.members.iter().enumerate() {
            self.release(engine, rank, target);
        }
    }

    /// Whether a flush of a window with atomics must fence. The caller then does.
    #[inline(always)]
    pub(super) fn needs_fence(&self, engine: &Engine) -> bool {
        // A fence orders only its own thread, so threads cannot share the note.
        let is_needed = self.unfenced.load(Relaxed) || engine.is_threaded();
        self.unfenced.store(false, Relaxed);
        is_needed
    }

    /// A program that polls a window must not hold up the peer that it waits for.
    #[inline(always)]
    pub(super) fn tick(&self, engine: &Engine) {
        if self.serves {
            engine.poll_service(Sweep::Some);
        }
        let ticks = self.ticks.load(Relaxed).wrapping_add(1);
        self.ticks.store(ticks, Relaxed);
        if ticks == 0 {
            give_way(engine);
        }
    }
}

/// Moves messages on, and yields if ranks share processors.
#[cold]
pub(super) fn give_way(engine: &Engine) {
    // A tick is far shorter than a poll.
    if !engine.progress_after(32) {
        ht_core::Platform::pause(engine.fabric().platform(), 0);
    }
}
