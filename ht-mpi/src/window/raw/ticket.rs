//! The lock of a hosted window: a ticket lock for readers and writers.
//!
//! Two words count requests and releases, shared ones in their low halves and exclusive ones in
//! their high halves. A rank goes ahead once all earlier requests that conflict are released.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use ht_core::Features;

use super::control::update;
use super::{LockKind, Member, State};
use crate::Result;
use crate::raw::Engine;

const EXCLUSIVE: u32 = 0xffff_0000;
const _: () = assert!(ht_core::MAX_RANKS < 1 << 16);

#[inline]
fn count(word: u32, kind: LockKind) -> u32 {
    match kind {
        LockKind::Shared => word & EXCLUSIVE | word.wrapping_add(1) & !EXCLUSIVE,
        LockKind::Exclusive => word.wrapping_add(1 << 16),
    }
}

#[inline]
fn is_due(ticket: u32, releases: u32, kind: LockKind) -> bool {
    match kind {
        LockKind::Shared => (ticket ^ releases) & EXCLUSIVE == 0,
        LockKind::Exclusive => ticket == releases,
    }
}

impl State {
    #[inline(always)]
    pub(super) fn take_ticket(
        &self,
        engine: &Engine,
        rank: usize,
        target: &Member,
        kind: LockKind,
    ) -> Result<()> {
        let (region, lock) = (
            engine.fabric().region(),
            target.control.lock(self.members.len()),
        );
        let ticket = update(region, lock, |requests| count(requests, kind));
        match is_due(ticket, region.load(lock + 4), kind) {
            true => Ok(()),
            false => self.await_ticket(engine, rank, ticket, kind),
        }
    }

    #[cold]
    fn await_ticket(
        &self,
        engine: &Engine,
        rank: usize,
        ticket: u32,
        kind: LockKind,
    ) -> Result<()> {
        let (region, control) = (engine.fabric().region(), self.members[rank].control);
        let (lock, waiters) = (
            control.lock(self.members.len()),
            control.waiters(self.members.len()),
        );
        region.store(self.me().control.ticket(rank), ticket);
        waiters.mark(region, self.rank, true);
        let look = || is_due(ticket, region.load(lock + 4), kind).then_some(());
        let outcome = engine.wait_until(|| look().or_else(|| self.lacks_lock(engine, rank)));
        waiters.mark(region, self.rank, false);
        outcome
    }

    #[inline(always)]
    pub(super) fn return_ticket(
        &self,
        engine: &Engine,
        rank: usize,
        target: &Member,
        kind: LockKind,
    ) {
        let (region, lock) = (
            engine.fabric().region(),
            target.control.lock(self.members.len()),
        );
        let is_alone =
            kind == LockKind::Exclusive && engine.fabric().features().has(Features::SLEEPER_FENCES);
        let releases = if is_alone {
            // Nobody else can be releasing, and a waiter fences this rank before it sleeps.
            let releases = count(region.load(lock + 4), kind);
            region.store(lock + 4, releases);
            compiler_fence(SeqCst);
            releases
        } else {
            count(
                update(region, lock + 4, |releases| count(releases, kind)),
                kind,
            )
        };
        if region.load(lock) != releases {
            self.wake_next(engine, rank, releases);
        }
    }

    /// Wakes those who have no exclusive request ahead of them.
    #[cold]
    fn wake_next(&self, engine: &Engine, rank: usize, releases: u32) {
        let (fabric, region) = (engine.fabric(), engine.fabric().region());
        (self.members[rank].control.waiters(self.members.len())).for_each(region, |waiter| {
            let waiter = &self.members[waiter];
            if is_due(
                region.load(waiter.control.ticket(rank)),
                releases,
                LockKind::Shared,
            ) {
                fabric.notify(waiter.world_rank);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::LockKind::{Exclusive, Shared};
    use super::*;

    #[test]
    fn requests_are_granted_in_order_where_both_counts_wrap() {
        let start = u32::MAX;
        let writer = count(start, Shared);
        let late_reader = count(writer, Exclusive);
        assert!(is_due(start, start, Shared));
        assert!(!is_due(writer, start, Exclusive) && !is_due(late_reader, start, Shared));
        let releases = count(start, Shared);
        assert!(is_due(writer, releases, Exclusive) && !is_due(late_reader, releases, Shared));
        assert!(is_due(late_reader, count(releases, Exclusive), Shared));
    }
}
