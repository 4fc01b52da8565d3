//! Reading and writing files (MPI 5.0, section 14.4).

use ht_mpi::internal::file::Data;
use ht_mpi::internal::ops::{self, FilePosition};

use super::{File, unsigned};
use crate::datatype::pack::checked;
use crate::prelude::*;
use crate::request::hand_out_request;

/// Checks the arguments. The call gets their error, so that all ranks of a collective hear of it.
fn check(
    position: FilePosition,
    (buf, count, datatype): (*const u8, i64, MPI_Datatype),
) -> Result<(usize, &'static Datatype)> {
    if let FilePosition::At(offset) = position {
        unsigned(offset as i64, "offset")?;
    }
    let (count, datatype) = (non_negative(count, "count")?, datatype.object("datatype")?);
    checked(buf, "buf", count, datatype).map(|_| (count, datatype))
}

fn status_of(bytes: usize) -> MPI_Status {
    MPI_Status::EMPTY.with_bytes(bytes as u64)
}

/// The functions that share a direction, a position and, in brackets, an offset argument or none.
macro_rules! functions {
    ($($direction:ident $elements:ident $buffer:ty, $offset:tt $position:expr => {
        $(blocking fn $blocking:ident;)?
        $(nonblocking fn $nonblocking:ident;)?
        $(collective fn $collective:ident;)?
        $(nonblocking_collective fn $nonblocking_collective:ident;)?
        $(split fn $begin:ident fn $end:ident;)?
    })*) => {$(
        $(functions!(@one $blocking, $direction $elements $buffer, $offset $position, (status: StatusOut), |fh, data| {
            fh.object("fh")?.access($position, data).map(|bytes| status_of(bytes).report(status))
        });)?
        $(functions!(@one $nonblocking, $direction $elements $buffer, $offset $position, (request: Out<MPI_Request>), |fh, data| {
            let bytes = fh.object("fh")?.access($position, data)? as u64;
            let status = ops::Status { bytes, ..ops::Status::EMPTY };
            hand_out_request(request, fh.0, ops::Request::of_plan(engine(), status)?)
        });)?
        $(functions!(@one $collective, $direction $elements $buffer, $offset $position, (status: StatusOut), |fh, data| {
            fh.object("fh")?.access_all($position, data).map(|bytes| status_of(bytes).report(status))
        });)?
        $(functions!(@one $nonblocking_collective, $direction $elements $buffer, $offset $position, (request: Out<MPI_Request>), |fh, data| {
            hand_out_request(request, fh.0, fh.object("fh")?.start_access_all($position, data)?)
        });)?
        $(
            functions!(@one $begin, $direction $elements $buffer, $offset $position, (), |fh, data| {
                fh.object("fh")?.begin_split(stringify!($end), $position, data)
            });

            pub fn $end(fh: &File, _buf: $buffer, status: StatusOut) -> Result<()> {
                fh.end_split(stringify!($end)).map(|bytes| status_of(bytes).report(status))
            }
        )?
    )*};
    (@one $name:ident, $direction:ident $elements:ident $buffer:ty, [$($offset:ident)?] $position:expr,
        ($($last:ident: $last_type:ty)?), |$fh:ident, $data:ident| $body:expr) => {
        pub unsafe fn $name($fh: MPI_File, $($offset: i64,)? buf: $buffer, count: i64, datatype: MPI_Datatype, $($last: $last_type)?) -> Result<()> {
            let $data = check($position, (buf, count, datatype)).map(|(count, datatype)| {
                // SAFETY: the program gave `count` elements at `buf`, and this call is their last use.
                Data::$direction(unsafe { $elements::new(buf, count, datatype) })
            });
            $body
        }
    };
}

functions! {
    Read ElementsMut *mut u8, [offset] FilePosition::At(offset as u64) => {
        blocking fn MPI_File_read_at;
        nonblocking fn MPI_File_iread_at;
        collective fn MPI_File_read_at_all;
        nonblocking_collective fn MPI_File_iread_at_all;
        split fn MPI_File_read_at_all_begin fn MPI_File_read_at_all_end;
    }
    Write Elements *const u8, [offset] FilePosition::At(offset as u64) => {
        blocking fn MPI_File_write_at;
        nonblocking fn MPI_File_iwrite_at;
        collective fn MPI_File_write_at_all;
        nonblocking_collective fn MPI_File_iwrite_at_all;
        split fn MPI_File_write_at_all_begin fn MPI_File_write_at_all_end;
    }
    Read ElementsMut *mut u8, [] FilePosition::Own => {
        blocking fn MPI_File_read;
        nonblocking fn MPI_File_iread;
        collective fn MPI_File_read_all;
        nonblocking_collective fn MPI_File_iread_all;
        split fn MPI_File_read_all_begin fn MPI_File_read_all_end;
    }
    Write Elements *const u8, [] FilePosition::Own => {
        blocking fn MPI_File_write;
        nonblocking fn MPI_File_iwrite;
        collective fn MPI_File_write_all;
        nonblocking_collective fn MPI_File_iwrite_all;
        split fn MPI_File_write_all_begin fn MPI_File_write_all_end;
    }
    Read ElementsMut *mut u8, [] FilePosition::Shared => {
        blocking fn MPI_File_read_shared;
        nonblocking fn MPI_File_iread_shared;
    }
    Write Elements *const u8, [] FilePosition::Shared => {
        blocking fn MPI_File_write_shared;
        nonblocking fn MPI_File_iwrite_shared;
    }
    Read ElementsMut *mut u8, [] FilePosition::Ordered => {
        collective fn MPI_File_read_ordered;
        split fn MPI_File_read_ordered_begin fn MPI_File_read_ordered_end;
    }
    Write Elements *const u8, [] FilePosition::Ordered => {
        collective fn MPI_File_write_ordered;
        split fn MPI_File_write_ordered_begin fn MPI_File_write_ordered_end;
    }
}
