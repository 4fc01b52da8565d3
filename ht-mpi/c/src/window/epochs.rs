//! Synchronisation of windows (MPI 5.0, section 12.5).

use ht_mpi::internal::ops::window::{self as ops, Assertions, Attempt};
use ht_mpi::{Group, LockKind};

use super::{Window, target};
use crate::prelude::*;

#[inline(always)]
fn check_assert(assert: i32, allowed: i32) -> Result<()> {
    match assert & !allowed {
        0 => Ok(()),
        _ => Err(Error::argument(ErrorClass::Assert, "assert", assert)),
    }
}

/// The ranks in the window of the members of `group`.
fn ranks_in<'a>(win: &'a Window, group: &'a Group) -> Result<impl Iterator<Item = usize> + Clone> {
    let ranks = group
        .world_ranks()
        .map(|member| win.raw.group().rank_of(member));
    match ranks.clone().all(|rank| rank.is_some()) {
        true => Ok(ranks.flatten()),
        false => Err(Error::new(
            ErrorClass::Group,
            "a member of the group is not in the window",
        )),
    }
}

pub fn MPI_Win_fence(assert: i32, win: &Window) -> Result<()> {
    check_assert(
        assert,
        MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED,
    )?;
    let assertions = Assertions {
        no_precede: assert & MPI_MODE_NOPRECEDE != 0,
        no_succeed: assert & MPI_MODE_NOSUCCEED != 0,
    };
    ops::fence(engine(), &win.raw, assertions)
}

pub fn MPI_Win_post(group: &Group, assert: i32, win: &Window) -> Result<()> {
    check_assert(assert, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT)?;
    ops::post(engine(), &win.raw, ranks_in(win, group)?)
}

pub fn MPI_Win_start(group: &Group, assert: i32, win: &Window) -> Result<()> {
    check_assert(assert, MPI_MODE_NOCHECK)?;
    ops::start(&win.raw, ranks_in(win, group)?)
}

pub fn MPI_Win_complete(win: &Window) -> Result<()> {
    ops::complete(engine(), &win.raw)
}

pub fn MPI_Win_wait(win: &Window) -> Result<()> {
    ops::wait(engine(), &win.raw)
}

pub fn MPI_Win_test(win: &Window, flag: Out<i32>) -> Result<()> {
    ops::test(engine(), &win.raw).map(|ended| flag.set(ended.into()))
}

#[inline(always)]
pub fn MPI_Win_lock(
    lock_type: i32,
    rank: i32,
    assert: i32,
    win: &Window,
    attempt: Attempt,
) -> Result<()> {
    check_assert(assert, MPI_MODE_NOCHECK)?;
    let kind = match lock_type {
        MPI_LOCK_SHARED => LockKind::Shared,
        MPI_LOCK_EXCLUSIVE => LockKind::Exclusive,
        _ => {
            return Err(Error::argument(
                ErrorClass::Locktype,
                "lock_type",
                lock_type,
            ));
        }
    };
    let Some(rank) = target(attempt, rank) else {
        return Ok(());
    };
    ops::lock(
        engine(),
        attempt,
        &win.raw,
        rank,
        (assert == 0).then_some(kind),
    )
}

#[inline(always)]
pub fn MPI_Win_unlock(rank: i32, win: &Window, attempt: Attempt) -> Result<()> {
    let Some(rank) = target(attempt, rank) else {
        return Ok(());
    };
    ops::unlock(engine(), attempt, &win.raw, rank)
}

pub fn MPI_Win_lock_all(assert: i32, win: &Window) -> Result<()> {
    check_assert(assert, MPI_MODE_NOCHECK)?;
    ops::lock_all(engine(), &win.raw, assert == 0)
}

pub fn MPI_Win_unlock_all(win: &Window) -> Result<()> {
    ops::unlock_all(engine(), &win.raw)
}

#[inline(always)]
pub fn MPI_Win_flush(rank: i32, win: &Window, attempt: Attempt) -> Result<()> {
    let Some(rank) = target(attempt, rank) else {
        return Ok(());
    };
    ops::flush(engine(), attempt, &win.raw, Some(rank), true)
}

#[inline(always)]
pub fn MPI_Win_flush_local(rank: i32, win: &Window, attempt: Attempt) -> Result<()> {
    let Some(rank) = target(attempt, rank) else {
        return Ok(());
    };
    ops::flush(engine(), attempt, &win.raw, Some(rank), false)
}

pub fn MPI_Win_flush_all(win: &Window) -> Result<()> {
    win.raw.check_passive()?;
    ops::flush(engine(), Attempt::Entered, &win.raw, None, true)
}

pub fn MPI_Win_flush_local_all(win: &Window) -> Result<()> {
    win.raw.check_passive()?;
    ops::flush(engine(), Attempt::Entered, &win.raw, None, false)
}

pub fn MPI_Win_sync(win: &Window) -> Result<()> {
    ops::sync(engine(), &win.raw)
}
