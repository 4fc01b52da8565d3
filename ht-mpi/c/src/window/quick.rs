//! Locks, and operations on predefined types, at memory in the region: straight from the program's arguments.
//!
//! Each returns `None`, having written nothing, for any other call and for any that is wrong.
//! With `WORD` it takes only one of 4 or 8 bytes, which makes it short enough to stay in registers.

#![cfg(feature = "host")]

use core::ptr::null_mut;

use ht_host::internal::faults::{Names, touching};
use ht_mpi::LockKind;
use ht_mpi::internal::window::{self as raw, Run};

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

/// Has `body` work on `len` bytes, which are a constant if `WORD`.
#[inline(always)]
fn with_length<const WORD: bool>(len: usize, body: impl FnOnce(usize) -> Option<()>) -> Option<()> {
    match len {
        8 if WORD => body(8),
        4 if WORD => body(4),
        _ if WORD => None,
        _ => body(len),
    }
}

/// Names the call while it uses `buffers`: for a fault, and in the status line if it lasts long.
#[inline(always)]
#[must_use]
fn enter<const N: usize>(names: &'static Names, buffers: [*const u8; N], len: usize) -> impl Sized {
    const LONG: usize = 4096;
    let call = (len >= LONG).then(|| engine().enter(names.0));
    (touching(names, buffers, len), call)
}

/// A put or get, which `copy` carries out.
#[inline(always)]
fn transfer<const WORD: bool>(
    names: &'static Names,
    buffer: *const u8,
    [origin, (count, datatype)]: [(i64, MPI_Datatype); 2],
    (win, rank, displacement): (MPI_Win, i32, isize),
    copy: impl FnOnce(Run),
) -> Option<()> {
    require(origin == (count, datatype) && !buffer.is_null())?;
    let len = match Dense::of(datatype) {
        Some(dense) => dense.bytes(count)?,
        None if WORD => return None,
        None => {
            let derived = (MPI_Datatype::table().get(datatype.0)).filter(|it| it.is_dense())?;
            derived.bytes(count.try_into().ok()?).ok()?
        }
    };
    with_length::<WORD>(
        len,
        #[inline(always)]
        |len| {
            let run = run(win, rank, displacement, len)?;
            let _call = enter(names, [buffer], len);
            copy(run);
            Some(())
        },
    )
}

/// An accumulate. `buffers` are the origin's and, if there is one, the result's.
///
/// # Safety
/// They are as the standard asks, and apart.
#[inline(always)]
unsafe fn update<const WORD: bool, const N: usize>(
    names: &'static Names,
    buffers: [*const u8; N],
    (count, datatype, op): (i64, MPI_Datatype, MPI_Op),
    (win, rank, displacement): (MPI_Win, i32, isize),
) -> Option<()> {
    let dense = Dense::of(datatype)?;
    let old = buffers.get(1).map_or(null_mut(), |old| old.cast_mut());
    let is_counter = WORD && op == MPI_SUM && count == 1 && dense.is_integer;
    with_length::<WORD>(
        dense.bytes(count)?,
        #[inline(always)]
        |len| {
            if is_counter {
                let run = run(win, rank, displacement, len)?;
                let _call = enter(names, buffers, len);
                // SAFETY: the caller's promise, and the run is one integer.
                return unsafe {
                    run.try_update(ht_mpi::internal::op::Kernel::ADD_WORD, buffers[0], old)
                };
            }
            let (kernel, run) = (dense.kernel(op)?, run(win, rank, displacement, len)?);
            let _call = enter(names, buffers, len);
            // SAFETY: the caller's promise, and the kernel is for this type.
            unsafe {
                let tried = run.try_update(kernel, buffers[0], old);
                if WORD || tried.is_some() {
                    return tried;
                }
                run.update(engine(), kernel, dense.size.into(), buffers[0], old)?;
            }
            Some(())
        },
    )
}

#[inline(always)]
pub unsafe fn quick_MPI_Put<const WORD: bool>(
    origin_addr: *const u8,
    origin_count: impl Into<i64>,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: impl Into<i64>,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Option<()> {
    transfer::<WORD>(
        &Names("MPI_Put", &["origin_addr"]),
        origin_addr,
        [
            (origin_count.into(), origin_datatype),
            (target_count.into(), target_datatype),
        ],
        (win, target_rank, target_disp),
        // SAFETY: the standard asks this of the program.
        #[inline(always)]
        |run| unsafe { run.put(origin_addr) },
    )
}

#[inline(always)]
pub unsafe fn quick_MPI_Get<const WORD: bool>(
    origin_addr: *mut u8,
    origin_count: impl Into<i64>,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: impl Into<i64>,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Option<()> {
    transfer::<WORD>(
        &Names("MPI_Get", &["origin_addr"]),
        origin_addr,
        [
            (origin_count.into(), origin_datatype),
            (target_count.into(), target_datatype),
        ],
        (win, target_rank, target_disp),
        // SAFETY: the standard asks this of the program.
        #[inline(always)]
        |run| unsafe { run.get(origin_addr) },
    )
}

#[inline(always)]
pub unsafe fn quick_MPI_Accumulate<const WORD: bool>(
    origin_addr: *const u8,
    origin_count: impl Into<i64>,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: impl Into<i64>,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
) -> Option<()> {
    let target_count = target_count.into();
    require(origin_count.into() == target_count && origin_datatype == target_datatype)?;
    require(!origin_addr.is_null())?;
    // SAFETY: the standard asks this of the program.
    unsafe {
        update::<WORD, _>(
            &Names("MPI_Accumulate", &["origin_addr"]),
            [origin_addr],
            (target_count, target_datatype, op),
            (win, target_rank, target_disp),
        )
    }
}

#[inline(always)]
pub unsafe fn quick_MPI_Get_accumulate<const WORD: bool>(
    origin_addr: *const u8,
    origin_count: impl Into<i64>,
    origin_datatype: MPI_Datatype,
    result_addr: *mut u8,
    result_count: impl Into<i64>,
    result_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: impl Into<i64>,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
) -> Option<()> {
    let (origin_count, target_count) = (origin_count.into(), target_count.into());
    let is_alike = |count, datatype| count == target_count && datatype == target_datatype;
    require(is_alike(result_count.into(), result_datatype))?;
    require(!result_addr.is_null() && result_addr.cast_const() != origin_addr)?;
    require(op == MPI_NO_OP || !origin_addr.is_null() && is_alike(origin_count, origin_datatype))?;
    // SAFETY: the standard asks this of the program.
    unsafe {
        update::<WORD, _>(
            &Names("MPI_Get_accumulate", &["origin_addr", "result_addr"]),
            [origin_addr, result_addr],
            (target_count, target_datatype, op),
            (win, target_rank, target_disp),
        )
    }
}

#[inline(always)]
pub unsafe fn quick_MPI_Fetch_and_op<const WORD: bool>(
    origin_addr: *const u8,
    result_addr: *mut u8,
    datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    op: MPI_Op,
    win: MPI_Win,
) -> Option<()> {
    require(!result_addr.is_null() && result_addr.cast_const() != origin_addr)?;
    if origin_addr.is_null() {
        core::hint::cold_path();
        require(op == MPI_NO_OP)?;
    }
    // SAFETY: the standard asks this of the program.
    unsafe {
        update::<WORD, _>(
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
