//! The lock of a hosted window: a ticket lock for readers and writers.
//!
//! Two words count requests and releases, shared ones in their low halves and exclusive ones in
//! their high halves. A rank goes ahead once all earlier requests that conflict are released.
//!
//! A ticket cannot be handed back. A rank that stops waiting marks it as abandoned, and whoever
//! finds it with no writer ahead releases it. Until then that rank takes no other, so there are
//! never more tickets out than the halves can count.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence, fence};

use ht_core::{Features, Region};

use super::control::{RELEASES, REQUESTS, update};
use super::{Access, LockKind, State, stripes};
use crate::Result;
use crate::engine::Engine;

const EXCLUSIVE: u32 = 0xffff_0000;
const _: () = assert!(2 * ht_core::MAX_RANKS < 1 << 16);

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
        // A later writer's abandoned ticket may have been released already.
        LockKind::Shared => releases.wrapping_sub(ticket & EXCLUSIVE) as i32 >= 0,
        LockKind::Exclusive => ticket == releases,
    }
}

/// Whether `ticket` may go ahead, at the lock in `front`.
#[inline(always)]
fn is_served(front: Region<'_>, ticket: u32, kind: LockKind) -> bool {
    is_due(ticket, front.load(RELEASES), kind)
}

/// The bit of a member's ticket among the abandoned ones.
fn bit(member: usize, kind: LockKind) -> usize {
    2 * member + usize::from(kind == LockKind::Exclusive)
}

impl State {
    /// Takes the lock in `front`, that of `rank`, if that needs no wait.
    #[inline(always)]
    pub(super) fn try_ticket(
        &self,
        engine: &Engine,
        rank: usize,
        front: Region<'_>,
        kind: LockKind,
    ) -> Option<()> {
        let (ticket, releases) = (front.load(REQUESTS), front.load(RELEASES));
        let conflicts = match kind {
            LockKind::Shared => EXCLUSIVE,
            LockKind::Exclusive => u32::MAX,
        };
        if (ticket ^ releases) & conflicts != 0 {
            return None;
        }
        (front.compare_and_swap(REQUESTS, ticket, count(ticket, kind))).ok()?;
        // The count may have gone all the way round meanwhile.
        if !is_served(front, ticket, kind) {
            self.abandon_ticket(engine, rank, ticket, kind);
            return None;
        }
        Some(())
    }

    #[inline(always)]
    pub(super) fn take_ticket(
        &self,
        engine: &Engine,
        rank: usize,
        front: Region<'_>,
        kind: LockKind,
    ) -> Result<()> {
        match self.try_ticket(engine, rank, front, kind) {
            Some(()) => Ok(()),
            None => self.queue_for_ticket(engine, rank, front, kind),
        }
    }

    #[cold]
    #[inline(never)]
    fn queue_for_ticket(
        &self,
        engine: &Engine,
        rank: usize,
        front: Region<'_>,
        kind: LockKind,
    ) -> Result<()> {
        let (region, control) = (engine.fabric().region(), self.members[rank].control);
        let abandoned = control.abandoned(self.members.len());
        let is_out = |kind| abandoned.contains(region, bit(self.rank, kind));
        self.await_lock(engine, rank, || {
            !is_out(LockKind::Shared) && !is_out(LockKind::Exclusive)
        })?;

        let ticket = update(front, REQUESTS, |requests| count(requests, kind));
        let waiters = control.waiters(self.members.len());
        (self.me().control.ticket(rank)).store(engine.fabric(), ticket);
        waiters.mark(region, self.rank, true);
        let peer = self.members[rank].peer;
        let releases = front.load(RELEASES);
        let is_overdrawn =
            (front.load(REQUESTS).wrapping_sub(releases & EXCLUSIVE) as i32).is_negative();
        let outcome = match is_possible(ticket, releases, kind) && !is_overdrawn {
            true => self.await_lock(engine, rank, || is_served(front, ticket, kind)),
            false => Err(ht_core::Error::Corrupt { peer: peer.into() }.into()),
        };
        waiters.mark(region, self.rank, false);
        match outcome {
            Err(_) => self.abandon_ticket(engine, rank, ticket, kind),
            Ok(()) if abandoned.is_empty(region) => {}
            Ok(()) => self.hand_on(engine, rank),
        }
        outcome
    }

    fn await_lock(&self, engine: &Engine, rank: usize, done: impl Fn() -> bool) -> Result<()> {
        engine.wait_until(|| {
            // The last holder may have looked for requests before the abandoned one was made.
            match (!done()).then(|| self.release_abandoned(engine, rank)) {
                Some(Ok(true)) => self.wake_next(engine, rank),
                Some(Err(error)) => return Some(Err(error)),
                _ => {}
            }
            (done().then_some(Ok(()))).or_else(|| self.lacks_lock(engine, rank))
        })?
    }

    #[cold]
    #[inline(never)]
    fn abandon_ticket(&self, engine: &Engine, rank: usize, ticket: u32, kind: LockKind) {
        let (region, control) = (engine.fabric().region(), self.members[rank].control);
        (self.me().control.ticket(rank)).store(engine.fabric(), ticket);
        (control.abandoned(self.members.len())).mark(region, bit(self.rank, kind), true);
        self.hand_on(engine, rank);
    }

    /// Releases the abandoned tickets that have no writer ahead of them. False if there were none.
    fn release_abandoned(&self, engine: &Engine, rank: usize) -> Result<bool> {
        let (fabric, target) = (engine.fabric(), &self.members[rank]);
        let (region, abandoned) = (
            fabric.region(),
            target.control.abandoned(self.members.len()),
        );
        let Some(front) = target.near.front().filter(|_| !abandoned.is_empty(region)) else {
            return Ok(false);
        };
        let corrupt = ht_core::Error::Corrupt {
            peer: target.peer.into(),
        };
        // Any stripe will do, to keep two ranks from releasing one ticket.
        let _held = stripes::lock(fabric, front, 0).ok_or(corrupt)?;
        // Writers that give up must not take the count all the way round a reader that sleeps.
        let has_waiter_ahead = |ticket: u32| {
            let mut any = false;
            (target.control.waiters(self.members.len())).for_each(region, |waiter| {
                let theirs = self.members[waiter].control.ticket(rank).peek(fabric);
                any |= (theirs ^ ticket) & EXCLUSIVE == 0;
            });
            any
        };
        let mut is_damaged = false;
        let mut release_some = || {
            let mut any = false;
            abandoned.for_each(region, |bit| {
                let owner = &self.members[bit / 2];
                let (ticket, releases) = (
                    owner.control.ticket(rank).peek(fabric),
                    front.load(RELEASES),
                );
                is_damaged |= !is_possible(ticket, releases, LockKind::Shared);
                let kind = [LockKind::Shared, LockKind::Exclusive][bit % 2];
                if is_due(ticket, releases, LockKind::Shared)
                    && (kind == LockKind::Shared || !has_waiter_ahead(ticket))
                {
                    update(front, RELEASES, |releases| count(releases, kind));
                    abandoned.mark(region, bit, false);
                    engine.notify(owner.peer);
                    any = true;
                }
            });
            any
        };
        let rounds = (0..self.members.len())
            .take_while(|_| release_some())
            .count();
        (!is_damaged).then_some(rounds != 0).ok_or(corrupt.into())
    }

    /// `access` says how the lock was held.
    #[inline(always)]
    pub(super) fn return_ticket(
        &self,
        engine: &Engine,
        rank: usize,
        front: Region<'_>,
        access: u8,
    ) {
        let release = |kind| {
            count(
                update(front, RELEASES, |releases| count(releases, kind)),
                kind,
            )
        };
        let releases = if access == Access::SHARED {
            release(LockKind::Shared)
        } else if engine.fabric().features().has(Features::SLEEPER_FENCES) {
            // Nobody else can be releasing, and a waiter fences this rank before it sleeps.
            let releases = count(front.load(RELEASES), LockKind::Exclusive);
            front.store(RELEASES, releases);
            compiler_fence(SeqCst);
            releases
        } else {
            release(LockKind::Exclusive)
        };
        if front.load(REQUESTS) != releases {
            self.hand_on(engine, rank);
        }
    }

    /// After a release or an abandoned request, lets those behind it go ahead.
    #[cold]
    #[inline(never)]
    fn hand_on(&self, engine: &Engine, rank: usize) {
        // Either a holder sees the mark of an abandoned ticket, or its owner sees the release.
        fence(SeqCst);
        // Those who wait report the damage, if there is any.
        _ = self.release_abandoned(engine, rank);
        self.wake_next(engine, rank);
    }

    /// Wakes those who have no exclusive request ahead of them.
    fn wake_next(&self, engine: &Engine, rank: usize) {
        let (fabric, region, target) = (
            engine.fabric(),
            engine.fabric().region(),
            &self.members[rank],
        );
        let Some(front) = target.near.front() else {
            return;
        };
        (target.control.waiters(self.members.len())).for_each(region, |waiter| {
            let waiter = &self.members[waiter];
            if is_served(
                front,
                waiter.control.ticket(rank).peek(fabric),
                LockKind::Shared,
            ) {
                engine.notify(waiter.peer);
            }
        });
    }
}

/// Whether no more requests are ahead of `ticket` than the ranks can have made.
fn is_possible(ticket: u32, releases: u32, kind: LockKind) -> bool {
    let ahead = |shift: u32| (ticket >> shift).wrapping_sub(releases >> shift) as u16;
    let most = match kind {
        // Later readers may overtake a reader, and so may writers that have given up.
        LockKind::Shared => (ahead(16) as i16).unsigned_abs(),
        LockKind::Exclusive => ahead(0).max(ahead(16)),
    };
    // A rank may hold a shared lock beside its abandoned ticket.
    usize::from(most) <= 2 * ht_core::MAX_RANKS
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

    #[test]
    fn a_reader_stays_due_when_a_later_writer_has_given_up() {
        for reader in [0, 7, u32::MAX] {
            let releases = count(reader, Exclusive);
            assert!(is_due(reader, releases, Shared) && is_possible(reader, releases, Shared));
        }
    }
}
