//! Reading and writing files (MPI 5.0, section 14.4).
//!
//! Every form does its work in the call that starts it. What is left for a wait, or for the end
//! of a split collective, is to report the count. A nonblocking collective also waits there for the
//! other ranks.

use ht_mpi::internal::file::{Data, Direction, Place};

use super::{File, unsigned};
use crate::datatype::pack::checked;
use crate::prelude::*;
use crate::request::hand_out_request;
use crate::runtime::engine;
use ht_mpi::internal::ops;

/// The one split collective that a file may have under way.
#[derive(Clone, Copy)]
pub enum Split {
    Idle,
    /// With the name of the function that ends it, and the bytes moved.
    Begun(&'static str, usize),
}

/// The arguments are checked only here, so that all ranks of a collective hear of one's mistake.
///
/// # Safety
/// The buffer is as the standard asks.
unsafe fn access(
    fh: MPI_File,
    place: Place,
    direction: Direction,
    (buf, count, datatype): (*const u8, i64, MPI_Datatype),
) -> Result<usize> {
    let fh = fh.object("fh")?;
    let data = || {
        if let Place::At(offset) = place {
            unsigned(offset as i64, "offset")?;
        }
        let (count, datatype) = (non_negative(count, "count")?, datatype.object("datatype")?);
        checked(buf, "buf", count, datatype)?;
        Ok(Data {
            base: buf.cast_mut(),
            count,
            datatype,
        })
    };
    // SAFETY: the caller's promise.
    unsafe { fh.file.access(place, data(), direction) }
}

fn status_of(bytes: usize) -> MPI_Status {
    MPI_Status::EMPTY.with_bytes(bytes as u64)
}

fn start_together(fh: MPI_File, moved: Result<usize>, request: Out<MPI_Request>) -> Result<()> {
    let others = fh.object("fh")?.file.start_joining(moved)?;
    let Ok(bytes) = moved else {
        // The others still hear of this rank's failure.
        engine().detach(others);
        return moved.map(drop);
    };
    let status = ops::Status {
        bytes: bytes as u64,
        ..ops::Status::EMPTY
    };
    hand_out_request(
        request,
        fh.0,
        ops::Request::planned(engine(), ops::Origin::NONE, status, || Ok(others))?,
    )
}

fn begin(fh: &File, end: &'static str, access: impl FnOnce() -> Result<usize>) -> Result<()> {
    if matches!(fh.split.with(|split| *split), Split::Begun(..)) {
        return Err(Error::new(
            ErrorClass::Io,
            "the file's last split collective has not been ended",
        ));
    }
    let bytes = fh.file.together(access)?;
    fh.split.with(|split| *split = Split::Begun(end, bytes));
    Ok(())
}

fn end(fh: &File, name: &'static str, status: StatusOut) -> Result<()> {
    fh.split.with(|split| match *split {
        Split::Begun(end, bytes) if end == name => {
            *split = Split::Idle;
            status_of(bytes).report(status);
            Ok(())
        }
        _ => Err(Error::new(
            ErrorClass::Io,
            "no matching split collective has been begun",
        )),
    })
}

/// The functions that share a direction, a place and, in brackets, an offset argument or none.
macro_rules! functions {
    ($($direction:ident $buffer:ty, $offset:tt $place:expr => {
        $(blocking fn $blocking:ident;)?
        $(nonblocking fn $nonblocking:ident;)?
        $(collective fn $collective:ident;)?
        $(nonblocking_collective fn $nonblocking_collective:ident;)?
        $(split fn $begin:ident fn $end:ident;)?
    })*) => {$(
        $(functions!(@one $blocking, $direction $buffer, $offset $place, fh, (status: StatusOut), |access| {
            access().map(|bytes| status_of(bytes).report(status))
        });)?
        $(functions!(@one $nonblocking, $direction $buffer, $offset $place, fh, (request: Out<MPI_Request>), |access| {
            crate::request::hand_out_complete(request, fh.0, access()? as u64)
        });)?
        $(functions!(@one $collective, $direction $buffer, $offset $place, fh, (status: StatusOut), |access| {
            fh.object("fh")?.file.together(access).map(|bytes| status_of(bytes).report(status))
        });)?
        $(functions!(@one $nonblocking_collective, $direction $buffer, $offset $place, fh, (request: Out<MPI_Request>), |access| {
            start_together(fh, access(), request)
        });)?
        $(
            functions!(@one $begin, $direction $buffer, $offset $place, fh, (), |access| begin(fh.object("fh")?, stringify!($end), access));

            pub fn $end(fh: &File, _buf: $buffer, status: StatusOut) -> Result<()> {
                end(fh, stringify!($end), status)
            }
        )?
    )*};
    (@one $name:ident, $direction:ident $buffer:ty, [$($offset:ident)?] $place:expr, $fh:ident,
        ($($last:ident: $last_type:ty)?), |$access:ident| $body:expr) => {
        pub unsafe fn $name($fh: MPI_File, $($offset: i64,)? buf: $buffer, count: i64, datatype: MPI_Datatype, $($last: $last_type)?) -> Result<()> {
            // SAFETY: the program gave `count` elements at `buf`.
            let $access = || unsafe { access($fh, $place, Direction::$direction, (buf, count, datatype)) };
            $body
        }
    };
}

functions! {
    Read *mut u8, [offset] Place::At(offset as u64) => {
        blocking fn MPI_File_read_at;
        nonblocking fn MPI_File_iread_at;
        collective fn MPI_File_read_at_all;
        nonblocking_collective fn MPI_File_iread_at_all;
        split fn MPI_File_read_at_all_begin fn MPI_File_read_at_all_end;
    }
    Write *const u8, [offset] Place::At(offset as u64) => {
        blocking fn MPI_File_write_at;
        nonblocking fn MPI_File_iwrite_at;
        collective fn MPI_File_write_at_all;
        nonblocking_collective fn MPI_File_iwrite_at_all;
        split fn MPI_File_write_at_all_begin fn MPI_File_write_at_all_end;
    }
    Read *mut u8, [] Place::Own => {
        blocking fn MPI_File_read;
        nonblocking fn MPI_File_iread;
        collective fn MPI_File_read_all;
        nonblocking_collective fn MPI_File_iread_all;
        split fn MPI_File_read_all_begin fn MPI_File_read_all_end;
    }
    Write *const u8, [] Place::Own => {
        blocking fn MPI_File_write;
        nonblocking fn MPI_File_iwrite;
        collective fn MPI_File_write_all;
        nonblocking_collective fn MPI_File_iwrite_all;
        split fn MPI_File_write_all_begin fn MPI_File_write_all_end;
    }
    Read *mut u8, [] Place::Shared => {
        blocking fn MPI_File_read_shared;
        nonblocking fn MPI_File_iread_shared;
    }
    Write *const u8, [] Place::Shared => {
        blocking fn MPI_File_write_shared;
        nonblocking fn MPI_File_iwrite_shared;
    }
    Read *mut u8, [] Place::Ordered => {
        collective fn MPI_File_read_ordered;
        split fn MPI_File_read_ordered_begin fn MPI_File_read_ordered_end;
    }
    Write *const u8, [] Place::Ordered => {
        collective fn MPI_File_write_ordered;
        split fn MPI_File_write_ordered_begin fn MPI_File_write_ordered_end;
    }
}
