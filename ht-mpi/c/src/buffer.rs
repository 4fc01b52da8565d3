//! From a program's address, count and datatype to a message's memory.

use ht_mpi::internal::ops::Attempt;

use crate::datatype::pack::check_not_null;
use crate::prelude::*;
use crate::system::{self, faults, faults::Names};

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
#[cfg_attr(not(target_os = "none"), inline(always))]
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

/// Remembers the memory, so that a fault in it can be laid on this argument.
#[inline(always)]
pub fn note_elements(name: &'static str, elements: Elements<'_>) {
    if !system::NAMES_FAULTS {
        return;
    }
    let (offset, length) = elements.datatype().span(elements.count());
    let start = elements.base().addr().wrapping_add_signed(offset);
    faults::note_buffer(name, start, length);
}

/// Like [`using`], for a buffer that the call leaves with a request.
#[inline(always)]
pub fn leaving(names: &'static Names, attempt: Attempt, buffer: Elements<'_>) -> Result<()> {
    let (argument, length) = (names.1[0], run_length(buffer));
    check(argument, attempt, buffer)?;
    if attempt.is_fast_path() {
        faults::note_call(names.0);
        faults::note_buffer(argument, buffer.base().addr(), length);
    }
    Ok(())
}

/// The bytes of a buffer that suits a fast path.
#[inline(always)]
fn run_length(buffer: Elements<'_>) -> usize {
    buffer.count().wrapping_mul(buffer.datatype().size())
}

#[inline(always)]
fn check(name: &'static str, attempt: Attempt, buffer: Elements<'_>) -> Result<()> {
    if buffer.base().addr() <= MPI_IN_PLACE.addr() {
        attempt.leave_fast_path()?;
        check_constant(buffer.base(), name, buffer.count(), buffer.datatype())?;
    }
    if !attempt.is_fast_path() {
        note_elements(name, buffer);
    }
    Ok(())
}

/// Checks the addresses of an operation's `buffers`, and runs it while they are named for a fault.
/// On the fast path they are equally long runs.
#[inline(always)]
pub fn using<T, const N: usize>(
    names: &'static Names,
    attempt: Attempt,
    buffers: [Elements; N],
    operation: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let is_first = attempt.is_fast_path();
    let mut starts = [core::ptr::null(); N];
    for (index, it) in buffers.into_iter().enumerate() {
        check(names.1[index], attempt, it)?;
        starts[index] = it.base();
    }
    let len = run_length(buffers[0]);
    let touching = faults::touching(names, starts, if is_first { len } else { 0 });
    let outcome = operation();
    if is_first && outcome.is_err() {
        // The second attempt ends it. So the arguments need not be saved around a copy.
        core::mem::forget(touching);
    }
    outcome
}

#[cold]
fn check_constant(
    base: *const u8,
    name: &'static str,
    count: usize,
    datatype: &Datatype,
) -> Result<()> {
    // The operation checks the count and the datatype.
    let has_bytes = count != 0 && datatype.size() != 0;
    check_not_null(base, name, has_bytes, datatype)?;
    if has_bytes && base == MPI_IN_PLACE {
        let cause = "MPI_IN_PLACE is not allowed here";
        return Err(Error::new(ErrorClass::Buffer, cause));
    }
    Ok(())
}
