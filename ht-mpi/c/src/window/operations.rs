//! Put, get and the accumulates (MPI 5.0, section 12.3).

use ht_mpi::datatype::Primitive;
use ht_mpi::op::{Op as Predefined, Reduction};
use ht_mpi::window::raw::{Direction, Place, Typed};
use ht_mpi::{Element, Operation, Sum};

use super::{Window, target};
use crate::buffer::note;
use crate::datatype::pack::checked;
use crate::op::{Op, wide_kernel};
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
fn reduction(op: &Op, place: Place) -> Result<Reduction> {
    match *op {
        Op::Predefined(op) => {
            // With nothing to combine, any operation suits any type.
            let is_moot = place.count == 0 && op != Predefined::NoOp;
            let op = if is_moot { Predefined::Replace } else { op };
            Reduction::predefined(op, place.datatype, wide_kernel)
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

/// # Safety
/// The origin's buffer is as the standard asks.
#[inline(always)]
unsafe fn transfer(win: &Window, direction: Direction, origin: Typed, place: Place) -> Result<()> {
    let Typed {
        base,
        count,
        datatype,
    } = origin;
    let is_alike = core::ptr::eq(datatype, place.datatype) && count == place.count;
    // SAFETY: the caller's promise.
    unsafe {
        if is_alike
            && datatype.contiguous(count) == Some(0)
            && !base.is_null()
            && let len @ 1.. = datatype.bytes(count)?
        {
            #[cfg(feature = "host")]
            ht_host::faults::note_buffer("origin_addr", base.addr(), len);
            return (win.raw).move_bytes(
                engine(),
                direction,
                base,
                len,
                place.rank,
                place.displacement,
            );
        }
        transfer_typed(win, direction, origin, place)
    }
}

/// # Safety
/// As for [`transfer`].
#[inline(never)]
unsafe fn transfer_typed(
    win: &Window,
    direction: Direction,
    origin: Typed,
    place: Place,
) -> Result<()> {
    let origin = typed(origin.base, "origin_addr", origin.count, origin.datatype)?;
    // SAFETY: the caller's promise.
    unsafe {
        match direction {
            Direction::Put => win.raw.put(engine(), origin, place),
            Direction::Get => win.raw.get(engine(), origin, place),
        }
    }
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
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, target_count, target_datatype) else {
        return Ok(());
    };
    let origin = Typed {
        base: origin_addr.cast_mut(),
        count: origin_count,
        datatype: origin_datatype,
    };
    // SAFETY: the standard asks this of the program.
    unsafe { transfer(win, Direction::Put, origin, place) }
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
) -> Result<()> {
    let Some(place) = place(target_rank, target_disp, target_count, target_datatype) else {
        return Ok(());
    };
    let origin = Typed {
        base: origin_addr,
        count: origin_count,
        datatype: origin_datatype,
    };
    // SAFETY: the standard asks this of the program.
    unsafe { transfer(win, Direction::Get, origin, place) }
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

#[inline(always)]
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
    check_present(result_addr, "result_addr")?;
    if has_operand(op) {
        check_present(origin_addr, "origin_addr")?;
    }
    let adds = cfg!(feature = "host") && matches!(op, Op::Predefined(Predefined::Sum));
    // SAFETY: the standard asks this of the program, and the sign makes no difference to a sum.
    unsafe {
        use Primitive::{
            Int, Int32, Int64, Long, LongLong, Uint32, Uint64, Unsigned, UnsignedLong,
        };
        match datatype.named() {
            Some(Int | Unsigned | Int32 | Uint32) if adds => {
                fetch_and_add::<u32>(win, origin_addr, result_addr, place)
            }
            Some(Long | UnsignedLong | LongLong | Int64 | Uint64)
                if adds && datatype.size() == 8 =>
            {
                fetch_and_add::<u64>(win, origin_addr, result_addr, place)
            }
            _ => fetch_and_op(win, origin_addr, result_addr, place, op),
        }
    }
}

/// A counter's case, in which the kernel and the size are constants.
///
/// # Safety
/// The pointers are valid for one `T`.
#[inline(always)]
unsafe fn fetch_and_add<T: Element>(
    win: &Window,
    operand: *const u8,
    result: *mut u8,
    place: Place,
) -> Result<()>
where
    Sum: Operation<T>,
{
    let place = Place {
        datatype: T::DATATYPE,
        ..place
    };
    // SAFETY: the caller's promise.
    unsafe {
        (win.raw).fetch_and_op(
            engine(),
            operand,
            result,
            place,
            &Operation::<T>::reduction(&Sum),
        )
    }
}

/// # Safety
/// The pointers are valid for one element of the place's type.
#[inline(never)]
unsafe fn fetch_and_op(
    win: &Window,
    operand: *const u8,
    result: *mut u8,
    place: Place,
    op: &Op,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { (win.raw).fetch_and_op(engine(), operand, result, place, &reduction(op, place)?) }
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
    check_present(origin_addr, "origin_addr")?;
    check_present(compare_addr, "compare_addr")?;
    check_present(result_addr, "result_addr")?;
    // SAFETY: the standard asks this of the program.
    unsafe {
        win.raw
            .compare_and_swap(engine(), origin_addr, compare_addr, result_addr, place)
    }
}

#[inline(always)]
fn check_present(buffer: *const u8, name: &'static str) -> Result<()> {
    match buffer.is_null() {
        true => Err(Error::argument(ErrorClass::Buffer, name, 0)),
        false => Ok(()),
    }
}

/// An operation is complete when its call returns, and so is its request.
fn with_request(
    win: MPI_Win,
    request: Out<MPI_Request>,
    operation: impl FnOnce(&Window) -> Result<()>,
) -> Result<()> {
    request.set(MPI_REQUEST_NULL);
    operation(win.object("win")?)?;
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
