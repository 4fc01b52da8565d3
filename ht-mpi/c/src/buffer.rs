//! From a program's address, count and datatype to a message's memory.

use ht_mpi::internal::raw::{Elements, ElementsMut};

use crate::datatype::pack::checked;
use crate::prelude::*;
use crate::system::faults::{self, Names};

/// `name` is the address's parameter, for the error message.
///
/// # Safety
/// The program lends the memory for reading, to the operation that gets the result.
#[inline(always)]
pub unsafe fn elements<'a>(
    base: *const u8,
    name: &'static str,
    count: usize,
    datatype: &'a Datatype,
) -> Result<Elements<'a>> {
    // SAFETY: the memory is lent, and the result is only read.
    unsafe { elements_mut(base.cast_mut(), name, count, datatype) }.map(|elements| *elements)
}

/// # Safety
/// As for [`elements`], and for writing.
#[inline(always)]
pub unsafe fn elements_mut<'a>(
    base: *mut u8,
    name: &'static str,
    count: usize,
    datatype: &'a Datatype,
) -> Result<ElementsMut<'a>> {
    if base.addr() <= MPI_IN_PLACE.addr() {
        check_constant(base, name, count, datatype)?;
    }
    // SAFETY: the memory is lent, and the address is no constant that stands for something else.
    Ok(unsafe { ElementsMut::new(base, count, datatype) })
}

#[inline(always)]
fn span(elements: Elements<'_>) -> (*const u8, usize) {
    let (offset, length) = elements.datatype().span(elements.count());
    (elements.base().wrapping_offset(offset), length)
}

/// Remembers the memory, so that a fault in it can be laid on this argument.
#[inline(always)]
pub fn note_elements(name: &'static str, elements: Elements<'_>) {
    let (start, length) = span(elements);
    faults::note_buffer(name, start.addr(), length);
}

/// [`note_elements`] for a function that takes the name of its `call`.
#[inline(always)]
pub fn note_pending(call: &'static str, name: &'static str, elements: Elements<'_>) {
    faults::note_call(call);
    note_elements(name, elements);
}

/// Like [`note_elements`] but cheaper, for memory that is in use only until the result is dropped.
#[inline(always)]
pub fn touching(names: &'static Names, elements: Elements<'_>) -> impl Sized + use<> {
    let (start, length) = span(elements);
    faults::touching(names, [start], length)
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
