//! Put, get and the accumulates (MPI 5.0, section 12.3).

use ht_mpi::internal::op::{Op as Predefined, Reduction};
use ht_mpi::internal::window::{Place, Run, Typed};

use super::{Window, target};
use crate::buffer::note;
use crate::datatype::pack::checked;
use crate::op::Op;
use crate::prelude::*;
use crate::request::hand_out_complete;
use crate::runtime::engine;

#[inline(always)]
fn typed<'a>(
    base: *const u8,
    name: &'static str,
    count: usize,
    datatype: &'a Datatype,
) -> Result<Typed<'a>> {
    if base.is_null() {
        checked(base, name, count, datatype)?;
    }
    note(base, name, count, datatype);
    Ok(Typed {
        base: base.cast_mut(),
        count,
        datatype,
    })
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

/// The short way, for the request forms.
#[inline(always)]
fn direct<'w>(win: &'w Window, origin: Typed, place: Place) -> Option<Run<'w>> {
    let is_alike = core::ptr::eq(origin.datatype, place.datatype) && origin.count == place.count;
    if !(cfg!(feature = "host") && is_alike && place.datatype.is_dense()) {
        return None;
    }
    let len = place.datatype.bytes(place.count).ok()?;
    (len != 0).then(|| win.raw.direct(place.rank, place.displacement, len))?
}

pub unsafe fn MPI_Put(
    origin_addr: *const u8,
    origin_count: usize,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    win: &Window,
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, target_count, target_datatype) else {
        return Ok(());
    };
    let origin = typed(origin_addr, "origin_addr", origin_count, origin_datatype)?;
    // SAFETY: the standard asks this of the program.
    unsafe {
        match direct(win, origin, place) {
            Some(run) => run.put(origin.base),
            None => win.raw.put(engine(), origin, place)?,
        }
    }
    Ok(())
}

pub unsafe fn MPI_Get(
    origin_addr: *mut u8,
    origin_count: usize,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    win: &Window,
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, target_count, target_datatype) else {
        return Ok(());
    };
    let origin = typed(origin_addr, "origin_addr", origin_count, origin_datatype)?;
    // SAFETY: the standard asks this of the program.
    unsafe {
        match direct(win, origin, place) {
            Some(run) => run.get(origin.base),
            None => win.raw.get(engine(), origin, place)?,
        }
    }
    Ok(())
}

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
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, target_count, target_datatype) else {
        return Ok(());
    };
    let origin = typed(origin_addr, "origin_addr", origin_count, origin_datatype)?;
    // SAFETY: the standard asks this of the program.
    unsafe {
        win.raw
            .accumulate(engine(), origin, None, place, &reduction(op, place)?)
    }
}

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
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, target_count, target_datatype) else {
        return Ok(());
    };
    let result = typed(result_addr, "result_addr", result_count, result_datatype)?;
    let origin = match has_operand(op) {
        true => typed(
            origin_addr,
            "origin_addr",
            non_negative(origin_count, "origin_count")?,
            origin_datatype.object("origin_datatype")?,
        )?,
        false => result,
    };
    // SAFETY: the standard asks this of the program.
    unsafe {
        win.raw.accumulate(
            engine(),
            origin,
            Some(result),
            place,
            &reduction(op, place)?,
        )
    }
}

pub unsafe fn MPI_Fetch_and_op(
    origin_addr: *const u8,
    result_addr: *mut u8,
    datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    op: &Op,
    win: &Window,
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, 1, datatype) else {
        return Ok(());
    };
    one(result_addr, "result_addr", datatype)?;
    if has_operand(op) {
        one(origin_addr, "origin_addr", datatype)?;
    }
    let reduction = reduction(op, place)?;
    // SAFETY: the standard asks this of the program.
    unsafe { (win.raw).fetch_and_op(engine(), origin_addr, result_addr, place, &reduction) }
}

pub unsafe fn MPI_Compare_and_swap(
    origin_addr: *const u8,
    compare_addr: *const u8,
    result_addr: *mut u8,
    datatype: &Datatype,
    target_rank: i32,
    target_disp: isize,
    win: &Window,
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, 1, datatype) else {
        return Ok(());
    };
    one(origin_addr, "origin_addr", datatype)?;
    one(compare_addr, "compare_addr", datatype)?;
    one(result_addr, "result_addr", datatype)?;
    // SAFETY: the standard asks this of the program.
    unsafe {
        win.raw
            .compare_and_swap(engine(), origin_addr, compare_addr, result_addr, place)
    }
}

/// Checks and notes the buffer of a single element.
#[inline(always)]
fn one(buffer: *const u8, name: &'static str, datatype: &Datatype) -> Result<()> {
    note(buffer, name, 1, datatype);
    match buffer.is_null() {
        true => Err(Error::argument(ErrorClass::Buffer, name, 0)),
        false => Ok(()),
    }
}

/// An operation is complete when its call returns, and so is its request.
fn with_request(
    win: MPI_Win,
    request: Out<MPI_Request>,
    operation: impl Fn(&Window) -> Result<()>,
) -> Result<()> {
    request.set(MPI_REQUEST_NULL);
    let window = win.object("win")?;
    #[cfg(feature = "host")]
    if engine().is_observed() {
        let observed = ht_mpi::internal::access_with_request(engine(), &|| operation(window))?;
        return crate::request::hand_out(request, win.0, observed);
    }
    operation(window)?;
    hand_out_complete(request, win.0, 0)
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
    // SAFETY: the standard asks this of the program.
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
    // SAFETY: the standard asks this of the program.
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
    // SAFETY: the standard asks this of the program.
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
    // SAFETY: the standard asks this of the program.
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
        )
    })
}
