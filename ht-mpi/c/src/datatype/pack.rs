//! Explicit packing, in the native form and in external32 (MPI 5.0, sections 5.2 and 5.3).

use core::slice;

use crate::prelude::*;

/// Checks a typed buffer, and gives its packed size. Null is `MPI_BOTTOM`, so it is refused only
/// where the data would then lie at address zero.
#[inline]
pub fn checked(
    buffer: *const u8,
    name: &'static str,
    count: usize,
    datatype: &Datatype,
) -> Result<usize> {
    let bytes = datatype.bytes(count)?;
    check_not_null(buffer, name, bytes != 0, datatype).map(|()| bytes)
}

/// A null address is `MPI_BOTTOM`, which only a datatype of addresses can start from.
#[inline(always)]
pub fn check_not_null(
    buffer: *const u8,
    name: &'static str,
    has_bytes: bool,
    datatype: &Datatype,
) -> Result<()> {
    if buffer.is_null() && has_bytes && datatype.true_lower_bound() == 0 {
        return Err(Error::argument(ErrorClass::Buffer, name, 0));
    }
    Ok(())
}

/// Runs `body` on the address of the `len` bytes at `position` in a packed buffer, unless there
/// are none, and then moves past them.
fn advance(
    (buffer, name, size): (*const u8, &'static str, usize),
    position: OutCount,
    len: usize,
    body: impl FnOnce(*mut u8) -> Result<()>,
) -> Result<()> {
    let start = non_negative(position.get(), "position")?;
    if start > size {
        return Err(Error::argument(ErrorClass::Arg, "position", start));
    }
    if len > size - start {
        return Err(Error::argument(
            ErrorClass::Truncate,
            "the packed buffer is too short: bytes needed",
            start + len,
        ));
    }
    if len != 0 {
        if buffer.is_null() {
            return Err(Error::argument(ErrorClass::Buffer, name, 0));
        }
        body(buffer.wrapping_add(start).cast_mut())?;
    }
    position.set(start + len);
    Ok(())
}

fn report_size(bytes: usize, size: OutCount) -> Result<()> {
    size.set(bytes);
    match size.get() == bytes as i64 {
        true => Ok(()),
        false => Err(Error::argument(ErrorClass::ValueTooLarge, "size", bytes)),
    }
}

fn check_datarep(datarep: &[u8]) -> Result<()> {
    match datarep.trim_ascii().eq_ignore_ascii_case(b"external32") {
        true => Ok(()),
        false => Err(Error::new(
            ErrorClass::UnsupportedDatarep,
            "datarep must be \"external32\"",
        )),
    }
}

pub unsafe fn MPI_Pack(
    inbuf: *const u8,
    incount: usize,
    datatype: &Datatype,
    outbuf: *mut u8,
    outsize: usize,
    position: OutCount,
    comm: MPI_Comm,
) -> Result<()> {
    comm.object("comm")?;
    let len = checked(inbuf, "inbuf", incount, datatype)?;
    advance((outbuf, "outbuf", outsize), position, len, |packed| {
        // SAFETY: the program gave both buffers, and `len` bytes fit.
        unsafe { datatype.pack(inbuf, incount, 0, packed, len) };
        Ok(())
    })
}

pub unsafe fn MPI_Unpack(
    inbuf: *const u8,
    insize: usize,
    position: OutCount,
    outbuf: *mut u8,
    outcount: usize,
    datatype: &Datatype,
    comm: MPI_Comm,
) -> Result<()> {
    comm.object("comm")?;
    let len = checked(outbuf, "outbuf", outcount, datatype)?;
    advance((inbuf, "inbuf", insize), position, len, |packed| {
        // SAFETY: the program gave both buffers, and `len` bytes are there.
        unsafe { datatype.unpack(outbuf, outcount, 0, packed, len) };
        Ok(())
    })
}

pub fn MPI_Pack_size(
    incount: usize,
    datatype: &Datatype,
    comm: MPI_Comm,
    size: OutCount,
) -> Result<()> {
    comm.object("comm")?;
    let bytes = incount.checked_mul(datatype.size());
    report_size(
        bytes.ok_or(Error::argument(ErrorClass::Count, "incount", incount))?,
        size,
    )
}

pub unsafe fn MPI_Pack_external(
    datarep: &[u8],
    inbuf: *const u8,
    incount: usize,
    datatype: &Datatype,
    outbuf: *mut u8,
    outsize: usize,
    position: OutCount,
) -> Result<()> {
    check_datarep(datarep)?;
    checked(inbuf, "inbuf", incount, datatype)?;
    let len = datatype.external_size(incount)?;
    advance((outbuf, "outbuf", outsize), position, len, |packed| {
        // SAFETY: the program gave both buffers, and `len` bytes fit.
        unsafe {
            datatype.pack_external(
                incount,
                slice::from_raw_parts_mut(packed, len),
                |at, room| datatype.pack(inbuf, incount, at, room.as_mut_ptr(), room.len()),
            )
        }
    })
}

pub unsafe fn MPI_Unpack_external(
    datarep: &[u8],
    inbuf: *const u8,
    insize: usize,
    position: OutCount,
    outbuf: *mut u8,
    outcount: usize,
    datatype: &Datatype,
) -> Result<()> {
    check_datarep(datarep)?;
    checked(outbuf, "outbuf", outcount, datatype)?;
    let len = datatype.external_size(outcount)?;
    advance((inbuf, "inbuf", insize), position, len, |packed| {
        // SAFETY: the program gave both buffers, and `len` bytes are there.
        unsafe {
            datatype.unpack_external(outcount, slice::from_raw_parts(packed, len), |at, bytes| {
                datatype.unpack(outbuf, outcount, at, bytes.as_ptr(), bytes.len())
            })
        }
    })
}

pub fn MPI_Pack_external_size(
    datarep: &[u8],
    incount: usize,
    datatype: &Datatype,
    size: OutCount,
) -> Result<()> {
    check_datarep(datarep)?;
    report_size(datatype.external_size(incount)?, size)
}
