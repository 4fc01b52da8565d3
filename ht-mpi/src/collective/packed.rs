//! Buffers in their packed form, which is what reductions combine and ranks pass on.

use core::ops::Range;

use crate::buffer::{Buffer, BufferMut, Bytes, BytesMut};
use crate::{Error, ErrorClass, Result};

/// As many packed bytes of `buffer`, from `position` on, as `spare` holds: its own memory, or else
/// a copy in `spare`.
#[inline]
pub(super) fn view<'a>(buffer: &Buffer<'a>, position: usize, spare: BytesMut<'a>) -> Bytes<'a> {
    if let Some(bytes) = buffer.contiguous() {
        return bytes.part(position, spare.len());
    }
    buffer.pack(position, spare);
    *spare
}

/// Stores packed `bytes` in `buffer` at `position`, unless that is where they are.
#[inline]
pub(super) fn deliver(buffer: &BufferMut<'_>, position: usize, bytes: Bytes<'_>) {
    let home = (buffer.contiguous()).map(|own| own.as_ptr().wrapping_add(position));
    if home != Some(bytes.as_ptr()) {
        buffer.unpack(position, bytes);
    }
}

/// Where the result for `operand` goes in `buffer`, if a reduce-scatter can write it there at once.
/// In place it overwrites no operand of a later round, since those lie further on, but it may partly
/// overlap this one.
#[inline]
pub(super) fn home_apart_from<'a>(
    operand: Bytes<'_>,
    buffer: &BufferMut<'a>,
    position: usize,
) -> Option<BytesMut<'a>> {
    let home = buffer.contiguous()?.part(position, operand.len());
    let distance = home.as_ptr().addr().abs_diff(operand.as_ptr().addr());
    (distance == 0 || distance >= operand.len()).then_some(home)
}

/// What a message from a rank to itself would do.
pub(super) fn copy(from: &Buffer<'_>, to: &BufferMut<'_>) -> Result<()> {
    if from.len() > to.len() {
        let cause = "this rank sends itself more than it receives: bytes";
        return Err(Error::argument(ErrorClass::Truncate, cause, from.len()));
    }
    from.copy_into(to);
    Ok(())
}

/// Unlike a receive, a collective must be given exactly what it asks for.
pub(super) fn check_length(bytes: usize, expected: usize, peer: usize) -> Result<()> {
    if bytes < expected {
        let cause = "a rank sent less than this rank's count asks for: bytes";
        return Err(Error::argument(ErrorClass::Count, cause, bytes).with_peer(peer));
    }
    Ok(())
}

/// `0..len` in ranges of at most `most` bytes.
#[inline]
pub(super) fn pieces(len: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    core::iter::from_fn(move || {
        let start = end;
        end += most.min(len - start);
        (start < len).then_some(start..end)
    })
}

/// The part of `0..len` that falls to `rank` when all but the last parts have `size` bytes.
#[inline]
pub(super) fn part(len: usize, size: usize, rank: usize) -> Range<usize> {
    let start = size.saturating_mul(rank).min(len);
    start..start + size.min(len - start)
}

/// `rank % size` for a rank below twice the size. Small cores cannot divide.
#[inline]
pub(super) fn wrap(rank: usize, size: usize) -> usize {
    if rank < size { rank } else { rank - size }
}
