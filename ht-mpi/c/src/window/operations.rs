//! Put, get and the accumulates (MPI 5.0, section 12.3).

use ht_mpi::internal::op::{Op as Predefined, Reduction};
use ht_mpi::internal::ops::window::{self as ops, Place};
use ht_mpi::internal::raw::{Elements, ElementsMut};

use super::{Window, target};
use crate::buffer::note;
use crate::datatype::pack::checked;
use crate::op::Op;
use crate::prelude::*;
use crate::request::{hand_out, hand_out_complete};
use crate::runtime::engine;
use crate::system::faults::{Names, note_call, touching};

/// Checks the addresses of a call's `buffers`, and names them for a fault until the result is
/// dropped. `call` is `None` if the caller has entered it under another name.
#[inline(always)]
fn using<const N: usize>(
    names: &'static Names,
    call: Option<&'static str>,
    buffers: [Elements; N],
) -> Result<impl Sized + use<N>> {
    let dense_len = |it: Elements| {
        let is_dense = !it.base().is_null() && it.datatype().contiguous(it.count()) == Some(0);
        is_dense.then(|| it.count().wrapping_mul(it.datatype().size()))
    };
    let len = dense_len(buffers[0])
        .filter(|&len| call.is_some() && buffers[1..].iter().all(|&it| dense_len(it) == Some(len)));
    if len.is_none() {
        core::hint::cold_path();
        call.inspect(|_| note_call(&names.0));
        for (name, it) in names.1.iter().zip(buffers) {
            check_and_note(it.base(), name, it.count(), it.datatype())?;
        }
    }
    Ok(touching(
        names,
        buffers.map(Elements::base),
        len.unwrap_or(0),
    ))
}

#[inline(never)]
fn check_and_note(
    base: *const u8,
    name: &'static str,
    count: usize,
    datatype: &Datatype,
) -> Result<()> {
    if base.is_null() {
        checked(base, name, count, datatype)?;
    }
    note(base, name, count, datatype);
    Ok(())
}

/// `None` for `MPI_PROC_NULL`.
#[inline(always)]
fn place(rank: i32, displacement: isize, count: usize, datatype: &Datatype) -> Option<Place<'_>> {
    Some(Place {
        rank: target(rank)?,
        displacement: displacement as usize,
        count,
        datatype,
    })
}

#[inline(always)]
fn reduction(op: &Op, place: Place) -> Result<Reduction<'static>> {
    match *op {
        Op::Predefined(op) => {
            // With nothing to combine, any operation suits any type.
            let is_moot = place.count == 0 && op != Predefined::NoOp;
            let op = if is_moot { Predefined::Replace } else { op };
            Reduction::predefined(op, place.datatype, crate::system::WIDE_FLOATS)
        }
        Op::User(_) => Err(Error::new(
            ErrorClass::Op,
            "an accumulate needs a predefined operation",
        )),
    }
}

#[inline(always)]
fn has_operand(op: &Op) -> bool {
    !matches!(op, Op::Predefined(Predefined::NoOp))
}

#[inline(always)]
pub unsafe fn MPI_Put(
    origin_addr: *const u8,
    origin_count: usize,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    win: &Window,
    call: impl Into<Option<&'static str>>,
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, target_count, target_datatype) else {
        return Ok(());
    };
    // SAFETY: the standard has the program pass buffers that hold these elements.
    let origin = unsafe { Elements::new(origin_addr, origin_count, origin_datatype) };
    let call = call.into();
    let _using = using(&Names("MPI_Put", &["origin_addr"]), call, [origin])?;
    ops::put(engine(), call, &win.raw, origin, place)
}

#[inline(always)]
pub unsafe fn MPI_Get(
    origin_addr: *mut u8,
    origin_count: usize,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    win: &Window,
    call: impl Into<Option<&'static str>>,
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, target_count, target_datatype) else {
        return Ok(());
    };
    // SAFETY: the standard has the program pass buffers that hold these elements.
    let origin = unsafe { ElementsMut::new(origin_addr, origin_count, origin_datatype) };
    let call = call.into();
    let _using = using(&Names("MPI_Get", &["origin_addr"]), call, [*origin])?;
    ops::get(engine(), call, &win.raw, origin, place)
}

#[inline(always)]
pub unsafe fn MPI_Accumulate(
    origin_addr: *const u8,
    origin_count: usize,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    op: &Op,
    win: &Window,
    call: impl Into<Option<&'static str>>,
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, target_count, target_datatype) else {
        return Ok(());
    };
    // SAFETY: the standard has the program pass buffers that hold these elements.
    let origin = unsafe { Elements::new(origin_addr, origin_count, origin_datatype) };
    let call = call.into();
    let _using = using(&Names("MPI_Accumulate", &["origin_addr"]), call, [origin])?;
    let reduction = reduction(op, place)?;
    ops::accumulate(engine(), call, &win.raw, (origin, None), place, &reduction)
}

#[inline(always)]
pub unsafe fn MPI_Get_accumulate(
    origin_addr: *const u8,
    origin_count: i64,
    origin_datatype: MPI_Datatype,
    result_addr: *mut u8,
    result_count: usize,
    result_datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    op: &Op,
    win: &Window,
    call: impl Into<Option<&'static str>>,
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, target_count, target_datatype) else {
        return Ok(());
    };
    // SAFETY: the standard has the program pass buffers that hold these elements.
    let result = unsafe { ElementsMut::new(result_addr, result_count, result_datatype) };
    let mut origin = *result;
    if has_operand(op) {
        let count = non_negative(origin_count, "origin_count")?;
        // SAFETY: as for the result.
        origin = unsafe {
            Elements::new(
                origin_addr,
                count,
                origin_datatype.object("origin_datatype")?,
            )
        };
    }
    let (names, call) = (
        &Names("MPI_Get_accumulate", &["result_addr", "origin_addr"]),
        call.into(),
    );
    let _using = using(names, call, [*result, origin])?;
    let reduction = reduction(op, place)?;
    ops::accumulate(
        engine(),
        call,
        &win.raw,
        (origin, Some(result)),
        place,
        &reduction,
    )
}

#[inline(always)]
pub unsafe fn MPI_Fetch_and_op(
    origin_addr: *const u8,
    result_addr: *mut u8,
    datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    op: &Op,
    win: &Window,
    call: &'static str,
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, 1, datatype) else {
        return Ok(());
    };
    let origin_addr = if has_operand(op) {
        origin_addr
    } else {
        result_addr
    };
    // SAFETY: the standard has the program pass buffers that hold these elements.
    let (origin, result) = unsafe {
        (
            Elements::new(origin_addr, 1, datatype),
            ElementsMut::new(result_addr, 1, datatype),
        )
    };
    let names = &Names("MPI_Fetch_and_op", &["result_addr", "origin_addr"]);
    let _using = using(names, Some(call), [*result, origin])?;
    let reduction = reduction(op, place)?;
    ops::fetch_and_op(
        engine(),
        Some(call),
        &win.raw,
        (origin, result),
        place,
        &reduction,
    )
}

#[inline(always)]
pub unsafe fn MPI_Compare_and_swap(
    origin_addr: *const u8,
    compare_addr: *const u8,
    result_addr: *mut u8,
    datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    win: &Window,
    call: &'static str,
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, 1, datatype) else {
        return Ok(());
    };
    // SAFETY: the standard has the program pass buffers that hold these elements.
    let (new, expected, result) = unsafe {
        (
            Elements::new(origin_addr, 1, datatype),
            Elements::new(compare_addr, 1, datatype),
            ElementsMut::new(result_addr, 1, datatype),
        )
    };
    let names = &Names(
        "MPI_Compare_and_swap",
        &["origin_addr", "compare_addr", "result_addr"],
    );
    let _using = using(names, Some(call), [new, expected, *result])?;
    ops::compare_and_swap(
        engine(),
        Some(call),
        &win.raw,
        ([new, expected], result),
        place,
    )
}

/// An operation is complete when its call returns, and so is its request.
fn with_request(
    win: MPI_Win,
    request: Out<MPI_Request>,
    operation: impl Fn(&Window) -> Result<()>,
) -> Result<()> {
    request.set(MPI_REQUEST_NULL);
    let window = win.object("win")?;
    if engine().is_observed() {
        let observed = ops::with_request(engine(), &|| operation(window))?;
        return hand_out(request, win.0, observed);
    }
    operation(window)?;
    hand_out_complete(
        request,
        win.0,
        MPI_Status::new(MPI_ANY_SOURCE, MPI_ANY_TAG, 0),
    )
}

pub unsafe fn MPI_Rput(
    origin_addr: *const u8,
    origin_count: usize,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    win: MPI_Win,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: the buffers are as for the form without a request.
    with_request(win, request, |win| unsafe {
        MPI_Put(
            origin_addr,
            origin_count,
            origin_datatype,
            target_rank,
            target_disp,
            target_count,
            target_datatype,
            win,
            None,
        )
    })
}

pub unsafe fn MPI_Rget(
    origin_addr: *mut u8,
    origin_count: usize,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    win: MPI_Win,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: the buffers are as for the form without a request.
    with_request(win, request, |win| unsafe {
        win.raw.note_poll(engine());
        MPI_Get(
            origin_addr,
            origin_count,
            origin_datatype,
            target_rank,
            target_disp,
            target_count,
            target_datatype,
            win,
            None,
        )
    })
}

pub unsafe fn MPI_Raccumulate(
    origin_addr: *const u8,
    origin_count: usize,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    op: &Op,
    win: MPI_Win,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: the buffers are as for the form without a request.
    with_request(win, request, |win| unsafe {
        MPI_Accumulate(
            origin_addr,
            origin_count,
            origin_datatype,
            target_rank,
            target_disp,
            target_count,
            target_datatype,
            op,
            win,
            None,
        )
    })
}

pub unsafe fn MPI_Rget_accumulate(
    origin_addr: *const u8,
    origin_count: i64,
    origin_datatype: MPI_Datatype,
    result_addr: *mut u8,
    result_count: usize,
    result_datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    op: &Op,
    win: MPI_Win,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: the buffers are as for the form without a request.
    with_request(win, request, |win| unsafe {
        win.raw.note_poll(engine());
        MPI_Get_accumulate(
            origin_addr,
            origin_count,
            origin_datatype,
            result_addr,
            result_count,
            result_datatype,
            target_rank,
            target_disp,
            target_count,
            target_datatype,
            op,
            win,
            None,
        )
    })
}
