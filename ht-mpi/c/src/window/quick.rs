//! Locks, and operations on predefined types, at memory in the region: straight from the program's arguments.
//!
//! Each returns `None`, having written nothing, for any other call and for any that is wrong.

#![cfg(feature = "host")]

use core::ptr::null_mut;

use ht_host::internal::faults::{Names, touching};
use ht_mpi::LockKind;
use ht_mpi::internal::window::raw::{self, Run};

use crate::datatype::dense::Dense;
use crate::prelude::*;
use crate::runtime::engine;

#[inline(always)]
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

#[inline(always)]
fn window(win: MPI_Win) -> Option<&'static raw::Window> {
    Some(&MPI_Win::table().get_early(win.0)?.raw)
}

/// A negative rank or displacement turns into one that is out of range.
#[inline(always)]
fn run(win: MPI_Win, rank: i32, displacement: isize, len: usize) -> Option<Run<'static>> {
    window(win)?.direct(rank as usize, displacement as usize, len)
}

/// A call that moves this many bytes lasts long enough to be in the status line.
const LONG: usize = 4096;

/// Runs `body` in a function of its own, so that the common case needs no stack frame.
#[inline(never)]
fn aside<const N: usize>(
    names: &'static Names,
    buffers: [*const u8; N],
    len: usize,
    body: impl FnOnce(),
) {
    let _call = (len >= LONG).then(|| engine().enter(names.0));
    let _noted = touching(names, buffers, len);
    body();
}

/// Runs `body`, which copies `len` bytes to or from `buffer`.
#[inline(always)]
fn copying(names: &'static Names, buffer: *const u8, len: usize, body: impl FnOnce()) {
    if len != 8 && len != 4 {
        return aside(names, [buffer], len, body);
    }
    let _noted = touching(names, [buffer], len);
    body();
}

/// An accumulate of `count` elements. `buffers` are the origin's and, if there is one, the result's.
///
/// # Safety
/// They are as the standard asks, and apart.
#[inline(always)]
unsafe fn update<const N: usize>(
    names: &'static Names,
    buffers: [*const u8; N],
    (count, datatype, op): (impl Into<i64>, MPI_Datatype, MPI_Op),
    (win, rank, displacement): (MPI_Win, i32, isize),
) -> Option<()> {
    let dense = Dense::of(datatype)?;
    let (len, kernel) = (dense.bytes(count)?, dense.kernel(op)?);
    let run = run(win, rank, displacement, len)?;
    let (operand, old) = (
        buffers[0],
        buffers.get(1).map_or(null_mut(), |old| old.cast_mut()),
    );
    let noted = touching(names, buffers, len);
    // SAFETY: the caller's promise, and the kernel is for this type.
    unsafe {
        if run.try_update(kernel, operand, old).is_none() {
            drop(noted);
            let update = move || run.update(engine(), kernel, dense.size.into(), operand, old);
            aside(names, buffers, len, update);
        }
    }
    Some(())
}

#[inline(always)]
pub unsafe fn quick_MPI_Put<N: Into<i64> + PartialEq>(
    origin_addr: *const u8,
    origin_count: N,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: N,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Option<()> {
    require(origin_count == target_count && origin_datatype == target_datatype)?;
    require(!origin_addr.is_null())?;
    let len = Dense::of(origin_datatype)?.bytes(origin_count)?;
    let run = run(win, target_rank, target_disp, len)?;
    let names = &Names("MPI_Put", &["origin_addr"]);
    // SAFETY: the standard asks this of the program.
    copying(names, origin_addr, len, move || unsafe {
        run.put(origin_addr)
    });
    Some(())
}

#[inline(always)]
pub unsafe fn quick_MPI_Get<N: Into<i64> + PartialEq>(
    origin_addr: *mut u8,
    origin_count: N,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: N,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Option<()> {
    require(origin_count == target_count && origin_datatype == target_datatype)?;
    require(!origin_addr.is_null())?;
    let len = Dense::of(origin_datatype)?.bytes(origin_count)?;
    let run = run(win, target_rank, target_disp, len)?;
    let names = &Names("MPI_Get", &["origin_addr"]);
    // SAFETY: the standard asks this of the program.
    copying(names, origin_addr, len, move || unsafe {
        run.get(origin_addr)
    });
    Some(())
}

#[inline(always)]
pub unsafe fn quick_MPI_Accumulate<N: Into<i64> + PartialEq>(
    origin_addr: *const u8,
    origin_count: N,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: N,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
) -> Option<()> {
    require(origin_count == target_count && origin_datatype == target_datatype)?;
    require(!origin_addr.is_null())?;
    // SAFETY: the standard asks this of the program.
    unsafe {
        update(
            &Names("MPI_Accumulate", &["origin_addr"]),
            [origin_addr],
            (target_count, target_datatype, op),
            (win, target_rank, target_disp),
        )
    }
}

#[inline(always)]
pub unsafe fn quick_MPI_Get_accumulate<N: Into<i64> + PartialEq>(
    origin_addr: *const u8,
    origin_count: N,
    origin_datatype: MPI_Datatype,
    result_addr: *mut u8,
    result_count: N,
    result_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: N,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
) -> Option<()> {
    let is_alike = |count, datatype| count == target_count && datatype == target_datatype;
    require(is_alike(result_count, result_datatype))?;
    require(!result_addr.is_null() && result_addr.cast_const() != origin_addr)?;
    require(op == MPI_NO_OP || !origin_addr.is_null() && is_alike(origin_count, origin_datatype))?;
    // SAFETY: the standard asks this of the program.
    unsafe {
        update(
            &Names("MPI_Get_accumulate", &["origin_addr", "result_addr"]),
            [origin_addr, result_addr],
            (target_count, target_datatype, op),
            (win, target_rank, target_disp),
        )
    }
}

#[inline(always)]
pub unsafe fn quick_MPI_Fetch_and_op(
    origin_addr: *const u8,
    result_addr: *mut u8,
    datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    op: MPI_Op,
    win: MPI_Win,
) -> Option<()> {
    require(!result_addr.is_null() && result_addr.cast_const() != origin_addr)?;
    require(!origin_addr.is_null() || op == MPI_NO_OP)?;
    // SAFETY: the standard asks this of the program.
    unsafe {
        update(
            &Names("MPI_Fetch_and_op", &["origin_addr", "result_addr"]),
            [origin_addr, result_addr],
            (1, datatype, op),
            (win, target_rank, target_disp),
        )
    }
}

#[inline(always)]
pub unsafe fn quick_MPI_Compare_and_swap(
    origin_addr: *const u8,
    compare_addr: *const u8,
    result_addr: *mut u8,
    datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    win: MPI_Win,
) -> Option<()> {
    let buffers = [origin_addr, compare_addr, result_addr];
    require(buffers.iter().all(|buffer| !buffer.is_null()))?;
    let len = usize::from(Dense::of(datatype).filter(|dense| dense.can_swap)?.size);
    let run = run(win, target_rank, target_disp, len)?;
    let names = &Names(
        "MPI_Compare_and_swap",
        &["origin_addr", "compare_addr", "result_addr"],
    );
    let _noted = touching(names, buffers, len);
    // SAFETY: the standard asks this of the program, and the integer has the run's length.
    unsafe {
        match len {
            8 => swap::<u64>(run, buffers),
            4 => swap::<u32>(run, buffers),
            2 => swap::<u16>(run, buffers),
            1 => swap::<u8>(run, buffers),
            _ => None,
        }
    }
}

/// # Safety
/// The run and each buffer is one `T`, and the last buffer is writable.
#[inline(always)]
unsafe fn swap<T: PartialEq>(run: Run, buffers: [*const u8; 3]) -> Option<()> {
    let [new, expected, result] = buffers.map(<*const u8>::cast::<T>);
    // SAFETY: the caller's promise.
    unsafe {
        let old = run.try_swap(expected.read_unaligned(), new.read_unaligned())?;
        result.cast_mut().write_unaligned(old);
    }
    Some(())
}

#[inline(always)]
pub fn quick_MPI_Win_lock(lock_type: i32, rank: i32, assert: i32, win: MPI_Win) -> Option<()> {
    let (window, rank) = (window(win)?, rank as usize);
    match (lock_type, assert) {
        (MPI_LOCK_EXCLUSIVE, 0) => window.try_lock(engine(), rank, LockKind::Exclusive),
        (MPI_LOCK_SHARED, 0) => window.try_lock(engine(), rank, LockKind::Shared),
        _ => None,
    }
}

#[inline(always)]
pub fn quick_MPI_Win_unlock(rank: i32, win: MPI_Win) -> Option<()> {
    window(win)?.try_unlock(engine(), rank as usize)
}

#[inline(always)]
pub fn quick_MPI_Win_flush(rank: i32, win: MPI_Win) -> Option<()> {
    window(win)?.try_flush(engine(), rank as usize, true)
}

#[inline(always)]
pub fn quick_MPI_Win_flush_local(rank: i32, win: MPI_Win) -> Option<()> {
    window(win)?.try_flush(engine(), rank as usize, false)
}
