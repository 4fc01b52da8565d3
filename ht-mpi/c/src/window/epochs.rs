//! Synchronisation of windows (MPI 5.0, section 12.5).

use ht_mpi::internal::window::Assertions;
use ht_mpi::{Group, LockKind};

use super::{Window, target};
use crate::prelude::*;
use crate::runtime::engine;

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
    win.raw.fence(engine(), assertions)
}

pub fn MPI_Win_post(group: &Group, assert: i32, win: &Window) -> Result<()> {
    check_assert(assert, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT)?;
    win.raw.post(engine(), ranks_in(win, group)?)
}

pub fn MPI_Win_start(group: &Group, assert: i32, win: &Window) -> Result<()> {
    check_assert(assert, MPI_MODE_NOCHECK)?;
    win.raw.start(ranks_in(win, group)?)
}

pub fn MPI_Win_complete(win: &Window) -> Result<()> {
    win.raw.complete(engine())
}

pub fn MPI_Win_wait(win: &Window) -> Result<()> {
    win.raw.wait(engine())
}

pub fn MPI_Win_test(win: &Window, flag: Out<i32>) -> Result<()> {
    win.raw.test(engine()).map(|ended| flag.set(ended.into()))
}

#[inline(always)]
pub fn MPI_Win_lock(lock_type: i32, rank: i32, assert: i32, win: &Window) -> Result<()> {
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
    target(rank).map_or(Ok(()), |rank| {
        win.raw.lock(engine(), rank, (assert == 0).then_some(kind))
    })
}

#[inline(always)]
pub fn MPI_Win_unlock(rank: i32, win: &Window) -> Result<()> {
    target(rank).map_or(Ok(()), |rank| win.raw.unlock(engine(), rank))
}

pub fn MPI_Win_lock_all(assert: i32, win: &Window) -> Result<()> {
    check_assert(assert, MPI_MODE_NOCHECK)?;
    win.raw.lock_all(engine(), assert == 0)
}

pub fn MPI_Win_unlock_all(win: &Window) -> Result<()> {
    win.raw.unlock_all(engine())
}

#[inline(always)]
pub fn MPI_Win_flush(rank: i32, win: &Window) -> Result<()> {
    target(rank).map_or(Ok(()), |rank| win.raw.flush(engine(), Some(rank), true))
}

pub fn MPI_Win_flush_local(rank: i32, win: &Window) -> Result<()> {
    target(rank).map_or(Ok(()), |rank| win.raw.flush(engine(), Some(rank), false))
}

pub fn MPI_Win_flush_all(win: &Window) -> Result<()> {
    win.raw.flush(engine(), None, true)
}

pub fn MPI_Win_flush_local_all(win: &Window) -> Result<()> {
    win.raw.flush(engine(), None, false)
}

pub fn MPI_Win_sync(win: &Window) -> Result<()> {
    win.raw.sync(engine())
}
