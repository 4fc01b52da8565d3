//! Windows (MPI 5.0, section 12.2).

pub mod epochs;
pub mod memory;
pub mod operations;

use ht_mpi::internal::ops::window::{self as ops, Attempt, Backing, Flavor};

use crate::prelude::*;
use crate::system::WIDE_FLOATS;

pub struct Window {
    raw: ops::Window,
    /// The values of the predefined attributes, which programs get by address.
    size: isize,
    unit: i32,
    flavor: i32,
    contiguous: bool,
    /// The alignment that was asked for, if the window allocated its memory.
    alignment: Option<usize>,
}

handle!(MPI_Win => Window, Kind::Win, MPI_WIN_NULL, ErrorClass::Win, |_| None);

const NOT_CONTIGUOUS: &str = "alloc_shared_noncontig";

/// The value of `MPI_WIN_BASE` and the other predefined keys; `None` for any other key.
pub fn attribute(window: &Window, key: i32) -> Option<*mut u8> {
    static MODEL: i32 = MPI_WIN_UNIFIED;
    let value: *const u8 = match key {
        MPI_WIN_BASE => window.raw.base(),
        MPI_WIN_SIZE => (&raw const window.size).cast(),
        MPI_WIN_DISP_UNIT => (&raw const window.unit).cast(),
        MPI_WIN_CREATE_FLAVOR => (&raw const window.flavor).cast(),
        MPI_WIN_MODEL => (&raw const MODEL).cast(),
        _ => return None,
    };
    Some(value.cast_mut())
}

fn checked_size(size: isize) -> Result<usize> {
    usize::try_from(size).map_err(|_| Error::argument(ErrorClass::Size, "size", size))
}

/// The size and the displacement unit. Like every check of one rank's arguments, an error here
/// goes into the collective, so that the other ranks do not wait for this one.
fn measures(size: isize, disp_unit: i64, info: MPI_Info) -> Result<(usize, usize)> {
    if info != MPI_INFO_NULL {
        info.object("info")?;
    }
    let unit = usize::try_from(disp_unit).ok().filter(|&unit| unit != 0);
    let unit = unit.ok_or(Error::argument(ErrorClass::Disp, "disp_unit", disp_unit))?;
    Ok((checked_size(size)?, unit))
}

/// The [`measures`] of memory that the window is to allocate, and the alignment that `info` asks for.
fn wish(size: isize, disp_unit: i64, info: MPI_Info) -> (Result<(usize, usize)>, Option<usize>) {
    match memory::alignment(info.object("info").ok()) {
        Ok(alignment) => (measures(size, disp_unit, info), alignment),
        Err(error) => (Err(error), None),
    }
}

/// Checks memory that the program opens, and notes it so that a fault there can be explained.
fn check_base(base: *mut u8, size: usize) -> Result<()> {
    crate::system::faults::note_window("base", base.addr(), size);
    match base.is_null() && size != 0 {
        true => Err(Error::argument(ErrorClass::Base, "base", 0)),
        false => Ok(()),
    }
}

/// Makes the window and its handle, and returns where its memory starts.
fn open(
    comm: MPI_Comm,
    backing: Result<Backing>,
    alignment: Option<usize>,
    win: Out<MPI_Win>,
) -> Result<*mut u8> {
    win.set(MPI_WIN_NULL);
    let contiguous = backing.as_ref().is_ok_and(Backing::is_contiguous);
    let raw = ops::Window::new(engine(), comm.object("comm")?, backing, WIDE_FLOATS, None)?;
    let (base, (_, size, unit)) = (raw.base(), raw.memory_of(raw.rank())?);
    let flavor = match raw.flavor() {
        Flavor::Create => MPI_WIN_FLAVOR_CREATE,
        Flavor::Allocate => MPI_WIN_FLAVOR_ALLOCATE,
        Flavor::Shared => MPI_WIN_FLAVOR_SHARED,
        Flavor::Dynamic => MPI_WIN_FLAVOR_DYNAMIC,
    };
    let (size, unit) = (size as isize, unit.try_into().unwrap_or(MPI_UNDEFINED));
    win.set(MPI_Win::create(Window {
        raw,
        size,
        unit,
        flavor,
        contiguous,
        alignment,
    })?);
    join_session(win.get().0, session_of(comm.0)).map(|()| base)
}

pub unsafe fn MPI_Win_create(
    base: *mut u8,
    size: isize,
    disp_unit: i64,
    info: MPI_Info,
    comm: MPI_Comm,
    win: Out<MPI_Win>,
) -> Result<()> {
    let backing = measures(size, disp_unit, info).and_then(|(size, unit)| {
        check_base(base, size)?;
        // SAFETY: the standard has the program keep the memory until it frees the window.
        Ok(unsafe { Backing::lent(base, size, unit) })
    });
    open(comm, backing, None, win).map(drop)
}

pub fn MPI_Win_allocate(
    size: isize,
    disp_unit: i64,
    info: MPI_Info,
    comm: MPI_Comm,
    baseptr: Out<*mut u8>,
    win: Out<MPI_Win>,
) -> Result<()> {
    // Before any memory is taken.
    comm.object("comm")?;
    let (wish, alignment) = wish(size, disp_unit, info);
    let align = alignment.unwrap_or(1);
    let backing = wish.and_then(|(size, unit)| Backing::allocate(engine(), size, unit, align));
    open(comm, backing, alignment, win).map(|base| baseptr.set(base))
}

pub fn MPI_Win_allocate_shared(
    size: isize,
    disp_unit: i64,
    info: MPI_Info,
    comm: MPI_Comm,
    baseptr: Out<*mut u8>,
    win: Out<MPI_Win>,
) -> Result<()> {
    let is_true = |value: &[u8]| value.trim_ascii().eq_ignore_ascii_case(b"true");
    let contiguous =
        !(info.object("info")).is_ok_and(|info| info.get(NOT_CONTIGUOUS, is_true) == Some(true));
    let members = comm.object("comm")?;
    let (wish, alignment) = wish(size, disp_unit, info);
    let backing = Backing::shared(engine(), members, wish, contiguous, |engine, size, unit| {
        Backing::allocate(engine, size, unit, alignment.unwrap_or(1))
    });
    open(comm, backing, alignment, win).map(|base| baseptr.set(base))
}

pub fn MPI_Win_create_dynamic(info: MPI_Info, comm: MPI_Comm, win: Out<MPI_Win>) -> Result<()> {
    let backing = measures(0, 1, info).map(|_| Backing::dynamic());
    open(comm, backing, None, win).map(drop)
}

pub unsafe fn MPI_Win_attach(win: &Window, base: *mut u8, size: isize) -> Result<()> {
    let size = checked_size(size)?;
    check_base(base, size)?;
    // SAFETY: the standard has the program keep the memory until it detaches it.
    unsafe { win.raw.attach(engine(), base, size) }
}

pub fn MPI_Win_detach(win: &Window, base: *const u8) -> Result<()> {
    win.raw.detach(engine(), base)
}

pub fn MPI_Win_shared_query(
    win: &Window,
    rank: i32,
    size: Out<isize>,
    disp_unit: OutCount,
    baseptr: Out<*mut u8>,
) -> Result<()> {
    if win.raw.flavor() == Flavor::Dynamic {
        return Err(Error::new(ErrorClass::RmaFlavor, "the window is dynamic"));
    }
    let has_memory = |&rank: &usize| win.raw.memory_of(rank).is_ok_and(|(_, size, _)| size != 0);
    let rank =
        target(Attempt::Entered, rank).or_else(|| (0..win.raw.group().len()).find(has_memory));
    let (base, bytes, unit) = win.raw.memory_of(rank.unwrap_or(0))?;
    size.set(if base.is_null() { 0 } else { bytes as isize });
    disp_unit.set(unit);
    baseptr.set(base);
    Ok(())
}

pub unsafe fn MPI_Win_free(win: Out<MPI_Win>) -> Result<()> {
    win.get().object("win")?.raw.check_idle()?;
    // SAFETY: the standard has the program stop using the window.
    unsafe { MPI_Win::free(win, "win") }?.raw.free(engine())
}

pub fn MPI_Win_get_group(win: MPI_Win, group: Out<MPI_Group>) -> Result<()> {
    let members = win.object("win")?.raw.group().clone();
    crate::group::hand_out(session_of(win.0), group, members)
}

/// The other hints could only weaken what is no slower for being guaranteed.
pub fn MPI_Win_set_info(_win: &Window, _info: Option<&Info>) {}

pub fn MPI_Win_get_info(win: MPI_Win, info_used: Out<MPI_Info>) -> Result<()> {
    const IN_FORCE: [(&str, &str); 6] = [
        ("no_locks", "false"),
        ("accumulate_ordering", "rar,raw,war,waw"),
        ("accumulate_ops", "same_op_no_op"),
        ("mpi_accumulate_granularity", "0"),
        ("same_size", "false"),
        ("same_disp_unit", "false"),
    ];
    let (number, win) = (win.0, win.object("win")?);
    Info::hand_out(info_used, |info| {
        report_memory_kinds(number, info)?;
        if win.raw.flavor() == Flavor::Shared {
            info.set(
                NOT_CONTIGUOUS,
                if win.contiguous { "false" } else { "true" },
            )?;
        }
        if let Some(alignment) = win.alignment {
            info.set(memory::ALIGNMENT, itoa::Buffer::new().format(alignment))?;
        }
        IN_FORCE
            .iter()
            .try_for_each(|(key, value)| info.set(key, value))
    })
}

/// `None` for `MPI_PROC_NULL`. The window refuses any other negative rank, and the fast path need
/// not tell them apart.
#[inline(always)]
fn target(attempt: Attempt, rank: i32) -> Option<usize> {
    (attempt.is_fast_path() || rank != MPI_PROC_NULL).then_some(rank as usize)
}
