//! From a program's address, count and datatype to a message's memory.

use ht_mpi::internal::raw::RawBuffer;

use crate::datatype::pack::checked;
use crate::prelude::*;

/// `name` is the address's parameter, for the error message.
///
/// # Safety
/// The program lends the memory to the operation that gets the result.
#[inline(always)]
pub unsafe fn buffer(
    base: *const u8,
    name: &'static str,
    count: usize,
    datatype: &Datatype,
) -> Result<RawBuffer> {
    if base.addr() <= MPI_IN_PLACE.addr() {
        check_constant(base, name, count, datatype)?;
    }
    // SAFETY: the caller's promise.
    let buffer = unsafe { RawBuffer::new(base, count, datatype) }?;
    note(base, name, count, datatype);
    Ok(buffer)
}

/// Remembers the memory, so that a fault in it can be laid on this argument.
#[inline(always)]
pub fn note(base: *const u8, name: &'static str, count: usize, datatype: &Datatype) {
    let (offset, length) = datatype.span(count);
    crate::system::faults::note_buffer(name, base.addr().wrapping_add_signed(offset), length);
}

#[cold]
fn check_constant(
    base: *const u8,
    name: &'static str,
    count: usize,
    datatype: &Datatype,
) -> Result<()> {
    if checked(base, name, count, datatype)? != 0 && base == MPI_IN_PLACE {
        return Err(Error::new(
            ErrorClass::Buffer,
            "MPI_IN_PLACE is not allowed here",
        ));
    }
    Ok(())
}
