//! Put, get and the accumulates (MPI 5.0, section 12.3).

use ht_mpi::internal::op::{Kernel, Op as Predefined};
use ht_mpi::internal::ops::window::{self as ops, Attempt, Place};
use ht_mpi::internal::raw::RequestId;

use super::{Window, target};
use crate::buffer::using;
use crate::objects::predefined;
use crate::op::Op;
use crate::prelude::*;
use crate::request::hand_out;
use crate::system::faults::Names;

/// A count and a datatype, as the program gave them.
type Given = (i64, MPI_Datatype);

/// Decodes the count and datatype of a buffer, whose parameters have these `names`, and then the
/// target's. The fast path needs them to be the same.
#[inline(always)]
fn decode(
    attempt: Attempt,
    names: [&'static str; 2],
    (here, there): (Given, Given),
) -> Result<[(usize, &'static Datatype); 2]> {
    if here.0 < 0 {
        attempt.leave_fast_path()?;
    }
    let decoded = (non_negative(here.0, names[0])?, here.1.object(names[1])?);
    if here == there {
        return Ok([decoded; 2]);
    }
    attempt.leave_fast_path()?;
    let count = non_negative(there.0, "target_count")?;
    Ok([decoded, (count, there.1.object("target_datatype")?)])
}

/// `None` for `MPI_PROC_NULL`.
#[inline(always)]
fn place(
    attempt: Attempt,
    rank: i32,
    displacement: isize,
    (count, datatype): (usize, &Datatype),
) -> Option<Place<'_>> {
    Some(Place {
        rank: target(attempt, rank)?,
        displacement: displacement as usize,
        count,
        datatype,
    })
}

/// The operation, and how to find its kernel.
#[inline(always)]
fn operation(op: &Op, place: Place) -> Result<(Predefined, impl FnOnce() -> Result<Kernel>)> {
    let Op::Predefined(op) = *op else {
        return Err(ops::NOT_PREDEFINED);
    };
    // With nothing to combine, any operation suits any type.
    let sought = if place.count == 0 {
        Predefined::Replace
    } else {
        op
    };
    Ok((
        op,
        #[inline(always)]
        move || {
            let reduction = predefined::reduction(sought, place.datatype)?;
            Ok(reduction.kernel().ok_or(ops::NOT_PREDEFINED)?.1)
        },
    ))
}

#[inline(always)]
pub unsafe fn MPI_Put(
    origin_addr: *const u8,
    origin_count: i64,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: i64,
    target_datatype: MPI_Datatype,
    win: &Window,
    attempt: Attempt,
) -> Result<()> {
    let given = (
        (origin_count, origin_datatype),
        (target_count, target_datatype),
    );
    let [(count, datatype), there] = decode(attempt, ["origin_count", "origin_datatype"], given)?;
    let Some(place) = place(attempt, target_rank, target_disp, there) else {
        return Ok(());
    };
    // SAFETY: the standard has the program pass buffers that hold these elements.
    let origin = unsafe { Elements::new(origin_addr, count, datatype) };
    using(
        &Names("MPI_Put", &["origin_addr"]),
        attempt,
        [origin],
        #[inline(always)]
        || ops::put(engine(), attempt, &win.raw, origin, place),
    )
}

#[inline(always)]
pub unsafe fn MPI_Get(
    origin_addr: *mut u8,
    origin_count: i64,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: i64,
    target_datatype: MPI_Datatype,
    win: &Window,
    attempt: Attempt,
) -> Result<()> {
    let given = (
        (origin_count, origin_datatype),
        (target_count, target_datatype),
    );
    let [(count, datatype), there] = decode(attempt, ["origin_count", "origin_datatype"], given)?;
    let Some(place) = place(attempt, target_rank, target_disp, there) else {
        return Ok(());
    };
    // SAFETY: the standard has the program pass buffers that hold these elements.
    let origin = unsafe { ElementsMut::new(origin_addr, count, datatype) };
    using(
        &Names("MPI_Get", &["origin_addr"]),
        attempt,
        [*origin],
        #[inline(always)]
        || ops::get(engine(), attempt, &win.raw, origin, place),
    )
}

#[inline(always)]
pub unsafe fn MPI_Accumulate(
    origin_addr: *const u8,
    origin_count: i64,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: i64,
    target_datatype: MPI_Datatype,
    op: &Op,
    win: &Window,
    attempt: Attempt,
) -> Result<()> {
    let given = (
        (origin_count, origin_datatype),
        (target_count, target_datatype),
    );
    let [(count, datatype), there] = decode(attempt, ["origin_count", "origin_datatype"], given)?;
    let Some(place) = place(attempt, target_rank, target_disp, there) else {
        return Ok(());
    };
    let operation = operation(op, place)?;
    // SAFETY: the standard has the program pass buffers that hold these elements.
    let origin = unsafe { Elements::new(origin_addr, count, datatype) };
    using(
        &Names("MPI_Accumulate", &["origin_addr"]),
        attempt,
        [origin],
        #[inline(always)]
        || {
            ops::accumulate(
                engine(),
                attempt,
                &win.raw,
                (origin, None),
                place,
                operation,
            )
        },
    )
}

#[inline(always)]
pub unsafe fn MPI_Get_accumulate(
    origin_addr: *const u8,
    origin_count: i64,
    origin_datatype: MPI_Datatype,
    result_addr: *mut u8,
    result_count: i64,
    result_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: i64,
    target_datatype: MPI_Datatype,
    op: &Op,
    win: &Window,
    attempt: Attempt,
) -> Result<()> {
    let given = (
        (result_count, result_datatype),
        (target_count, target_datatype),
    );
    let [(count, datatype), there] = decode(attempt, ["result_count", "result_datatype"], given)?;
    let Some(place) = place(attempt, target_rank, target_disp, there) else {
        return Ok(());
    };
    let operation = operation(op, place)?;
    // SAFETY: the standard has the program pass buffers that hold these elements.
    let result = unsafe { ElementsMut::new(result_addr, count, datatype) };
    let mut origin = *result;
    if operation.0 != Predefined::NoOp {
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
    let names = &Names("MPI_Get_accumulate", &["result_addr", "origin_addr"]);
    using(
        names,
        attempt,
        [*result, origin],
        #[inline(always)]
        || {
            ops::accumulate(
                engine(),
                attempt,
                &win.raw,
                (origin, Some(result)),
                place,
                operation,
            )
        },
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
    attempt: Attempt,
) -> Result<()> {
    let Some(place) = place(attempt, target_rank, target_disp, (1, datatype)) else {
        return Ok(());
    };
    let operation = operation(op, place)?;
    let origin_addr = if operation.0 != Predefined::NoOp {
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
    place.predefined()?;
    using(
        names,
        attempt,
        [*result, origin],
        #[inline(always)]
        || {
            ops::accumulate(
                engine(),
                attempt,
                &win.raw,
                (origin, Some(result)),
                place,
                operation,
            )
        },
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
    attempt: Attempt,
) -> Result<()> {
    let Some(place) = place(attempt, target_rank, target_disp, (1, datatype)) else {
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
    using(
        names,
        attempt,
        [new, expected, *result],
        #[inline(always)]
        || {
            ops::compare_and_swap(
                engine(),
                attempt,
                &win.raw,
                ([new, expected], result),
                place,
            )
        },
    )
}

/// The request form of an `operation`, which is complete when its call returns. A program may poll
/// with one that `fetches`.
#[inline(always)]
pub fn with_request(
    win: MPI_Win,
    request: Out<MPI_Request>,
    (fetches, attempt): (bool, Attempt),
    operation: impl Fn() -> Result<()>,
) -> Result<()> {
    request.set(MPI_REQUEST_NULL);
    let window = win.object("win")?;
    if fetches {
        window.raw.note_poll(engine());
    }
    // An observer closes the fast path.
    if !attempt.is_fast_path() && engine().is_observed() {
        let observed = ops::with_request(engine(), &operation)?;
        return hand_out(request, win.0, observed);
    }
    operation()?;
    hand_out(request, win.0, RequestId::ENDED)
}
