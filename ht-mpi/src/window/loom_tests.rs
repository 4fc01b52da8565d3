//! The ticket lock and the bakery lock, in the interleavings and memory orders that loom finds.
//!
//! A holder touches a cell in which loom reports any access that the lock has not ordered. A rank
//! that misses its wake sleeps for good, which loom reports as a deadlock.

use std::sync::Arc;
use std::vec::Vec;

use ht_core::Region;
use ht_core::atomic::{AtomicU32, Ordering::*, fence};
use loom::cell::UnsafeCell;
use loom::sync::Notify;

use super::LockKind::{self, Exclusive, Shared};
use super::bakery;
use crate::shm::{Atomics, Contenders};
use crate::{Error, Result};

struct Model {
    words: Vec<AtomicU32>,
    /// For each rank: whether it may be asleep, and its doorbell.
    ranks: Vec<(AtomicU32, Notify)>,
    data: UnsafeCell<u32>,
}

#[derive(Clone, Copy)]
struct Rank<'a> {
    model: &'a Model,
    me: usize,
    /// Whether a wait times out where it would sleep.
    is_impatient: bool,
}

impl Rank<'_> {
    fn region(&self) -> Region<'_> {
        Region::modelled(&self.model.words)
    }

    /// As `Fabric::notify`.
    fn notify(self, member: usize) {
        let (asleep, doorbell) = &self.model.ranks[member];
        fence(SeqCst);
        if member != self.me && asleep.load(Relaxed) != 0 {
            doorbell.notify();
        }
    }

    /// As `Engine::wait_until`: it says that it sleeps, and looks once more.
    fn wait_until(self, mut done: impl FnMut() -> Option<Result<()>>) -> Result<()> {
        let (asleep, doorbell) = &self.model.ranks[self.me];
        if let Some(outcome) = done() {
            return outcome;
        }
        if self.is_impatient {
            return Err(ht_core::Error::TimedOut.into());
        }
        asleep.store(1, Relaxed);
        fence(SeqCst);
        loop {
            match done() {
                Some(outcome) => return outcome,
                None => doorbell.wait(),
            }
        }
    }

    fn use_data(self, kind: LockKind) {
        match kind {
            Shared => self.model.data.with(|_| ()),
            Exclusive => self.model.data.with_mut(|_| ()),
        }
    }
}

impl Contenders for Rank<'_> {
    fn count(self) -> usize {
        self.model.ranks.len()
    }

    fn me(self) -> usize {
        self.me
    }

    fn wake(self, member: usize) {
        self.notify(member);
    }

    fn wait(self, _: usize, done: impl FnMut() -> Option<Result<()>>) -> Result<()> {
        self.wait_until(done)
    }

    fn backoff(self) -> impl FnMut() {
        loom::thread::yield_now
    }

    /// Loom has no model of `membarrier`.
    fn has_sleeper_fences(self) -> bool {
        false
    }

    fn corrupt(self, _: usize) -> Error {
        panic!("a sound lock was taken for a damaged one")
    }
}

impl bakery::Contenders for Rank<'_> {
    fn count(&self) -> usize {
        self.model.ranks.len()
    }

    fn me(&self) -> usize {
        self.me
    }

    fn load(&self, member: usize) -> u32 {
        self.region().load(4 * member)
    }

    fn store(&self, value: u32) {
        self.region().store(4 * self.me, value);
    }

    fn is_contested(&self, _: usize) -> bool {
        true
    }

    /// With no fence of its own, as on a platform that never sleeps.
    fn wake(&self, _: usize) {}

    fn wait(&self, mut done: impl FnMut() -> bool) -> Result<()> {
        while !done() {
            loom::thread::yield_now();
        }
        Ok(())
    }
}

/// Has a rank take a `turn` with each of `kinds`, at a lock of so many `bytes`.
fn model(bytes: usize, kinds: &'static [LockKind], turn: fn(Rank<'_>, LockKind)) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(2), 10_000);
    builder.check(move || {
        #[expect(
            clippy::arc_with_non_send_sync,
            reason = "loom's threads are coroutines"
        )]
        let model = Arc::new(Model {
            words: (0..bytes / 4).map(|_| AtomicU32::new(0)).collect(),
            ranks: kinds.iter().map(|_| Default::default()).collect(),
            data: UnsafeCell::new(0),
        });
        let run = move |model: &Model, me| {
            let is_impatient = false;
            turn(
                Rank {
                    model,
                    me,
                    is_impatient,
                },
                kinds[me],
            );
        };
        let spawn = |me| {
            let model = model.clone();
            loom::thread::spawn(move || run(&model, me))
        };
        let others: Vec<_> = (1..kinds.len()).map(spawn).collect();
        run(&model, 0);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}

/// True unless it timed out.
fn ticket_turn(rank: Rank<'_>, kind: LockKind) -> bool {
    let lock = Atomics::new(rank.region()).unwrap();
    let outcome = lock.lock(rank, 0, kind == Exclusive).map(|()| {
        rank.use_data(kind);
        lock.unlock(rank, kind == Exclusive);
    });
    outcome.is_ok()
}

#[test]
fn loom_the_ticket_lock_excludes_and_wakes() {
    for kinds in [&[Exclusive, Exclusive], &[Exclusive, Shared]] {
        model(Atomics::size(2), kinds, |rank, kind| {
            assert!(ticket_turn(rank, kind))
        });
    }
}

#[test]
fn loom_an_abandoned_ticket_is_released() {
    for kinds in [
        &[Exclusive, Exclusive],
        &[Exclusive, Shared],
        &[Shared, Exclusive],
    ] {
        model(Atomics::size(2), kinds, |rank, kind| {
            let is_impatient = rank.me == 1;
            assert!(
                ticket_turn(
                    Rank {
                        is_impatient,
                        ..rank
                    },
                    kind
                ) || ticket_turn(rank, kind)
            );
        });
    }
}

#[test]
fn loom_the_bakery_lock_excludes() {
    for kinds in [
        &[Exclusive, Exclusive],
        &[Exclusive, Shared],
        &[Shared, Exclusive],
    ] {
        model(8, kinds, |rank, kind| {
            bakery::lock(&rank, kind).unwrap();
            rank.use_data(kind);
            bakery::unlock(&rank);
        });
    }
}
