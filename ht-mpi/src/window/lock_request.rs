//! Taking locks step by step, for a task that must not block.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use super::bakery::{LockTarget, Place};
use super::{Access, LockKind, Window};
use crate::Result;
use crate::engine::{Awaited, Engine};

/// The locks that a rank is waiting for. If it is dropped before it has them all, it gives up its
/// place in the queue and the locks that it has.
pub(crate) struct LockRequest<'w> {
    engine: &'w Engine,
    window: &'w Window,
    kind: LockKind,
    /// Whether the epoch is that of `lock_all`.
    is_all: bool,
    /// Those that it lacks. It is in the queue of the first, by a ticket or a place.
    ranks: Range<usize>,
    ticket: Option<u32>,
    place: Place,
}

impl<'w> LockRequest<'w> {
    /// For the epoch of `lock` at one rank, or else for that of `lock_all`.
    pub fn new(
        engine: &'w Engine,
        window: &'w Window,
        one: Option<(usize, LockKind)>,
    ) -> Result<Self> {
        let (ranks, kind) = match one {
            Some((rank, kind)) => (window.0.begin_lock(rank)).map(|_| (rank..rank + 1, kind))?,
            None => (window.0.begin_lock_all())
                .map(|()| (0..window.0.members.len(), LockKind::Shared))?,
        };
        Ok(Self {
            engine,
            window,
            kind,
            is_all: one.is_none(),
            ranks,
            ticket: None,
            place: Place::default(),
        })
    }

    /// Takes the locks that need no waiting. Once it has all, the epoch is open.
    pub fn advance(&mut self) -> Option<Result<()>> {
        let (engine, state, is_exclusive) = (self.engine, &**self.window.0, self.is_exclusive());
        // One order on all ranks, so that two of them cannot wait for each other.
        for rank in self.ranks.clone() {
            let (target, ranks) = (&state.members[rank], (engine, &state.comm));
            let taken = match target.atomics {
                Some(atomics) => atomics.advance(ranks, (rank, is_exclusive), &mut self.ticket),
                None if let Some(remote) = state.remote(target) => {
                    remote.advance_lock(engine, self.kind)
                }
                None => {
                    let is_first =
                        state.advance_in_queue(engine, (rank, self.kind), &mut self.place);
                    state.unless_lost(engine, is_first.then_some(()))
                }
            };
            let awaited = || Awaited::Lock(target.peer, state.comm.context());
            if let Err(error) = taken.or_else(|| engine.lacks(awaited))? {
                return Some(Err(error));
            }
            if let Some(atomics) = target.atomics {
                atomics.leave_queue(ranks, self.ticket.take(), is_exclusive, true);
            }
            target.access.store(Access::of(self.kind), Relaxed);
            (self.ranks.start, self.place) = (rank + 1, Place::default());
        }
        state.all_locked.store(self.is_all, Relaxed);
        Some(Ok(()))
    }

    fn is_exclusive(&self) -> bool {
        self.kind == LockKind::Exclusive
    }
}

impl Drop for LockRequest<'_> {
    fn drop(&mut self) {
        let (engine, state) = (self.engine, &**self.window.0);
        let Some(rank) = self.ranks.next() else {
            return;
        };
        match state.members[rank].atomics {
            Some(atomics) => {
                atomics.leave_queue(
                    (engine, &state.comm),
                    self.ticket,
                    self.is_exclusive(),
                    false,
                );
            }
            None if let Some(remote) = state.remote(&state.members[rank]) => remote.unlock(engine),
            None => state.give_up(engine, LockTarget::Lock(rank)),
        }
        if self.is_all {
            state.release_all(engine);
        }
    }
}
