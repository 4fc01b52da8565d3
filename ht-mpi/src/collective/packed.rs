//! Buffers in their packed form, which is what reductions combine and ranks pass on.

use core::ops::Range;

use ht_core::internal::Buffer as _;
use ht_core::internal::{List, Store};

use crate::buffer::RawBuffer;
use crate::{Error, ErrorClass, Result};

/// Private memory with no first value.
pub(super) struct Scratch {
    room: List<u8>,
    len: usize,
}

impl Scratch {
    /// Room for `count` pieces of `len` bytes.
    pub fn new(store: Store, count: usize, len: usize) -> Result<Self> {
        let len = len.saturating_mul(count);
        let room = List::with_capacity(store, len)?;
        Ok(Self { room, len })
    }

    /// The address of the byte at `offset`.
    pub fn at(&self, offset: usize) -> *mut u8 {
        self.room.start().wrapping_add(offset)
    }

    /// All of it.
    ///
    /// # Safety
    /// The result is not used once this is dropped, and no byte is read before it is written.
    pub unsafe fn buffer(&self) -> RawBuffer {
        // SAFETY: the caller's promise.
        unsafe { RawBuffer::bytes(self.at(0), self.len) }
    }
}

/// The address of `range` of the packed form of `buffer`: its own bytes, or else a copy in `spare`.
///
/// # Safety
/// The range lies within the buffer, and `spare` has room for it.
#[inline]
pub(super) unsafe fn view(buffer: &RawBuffer, range: Range<usize>, spare: *mut u8) -> *const u8 {
    if let Some(start) = buffer.contiguous() {
        return start.wrapping_add(range.start);
    }
    // SAFETY: the caller's promise.
    unsafe { buffer.pack(range.start, spare, range.len()) };
    spare
}

/// Stores `len` packed bytes in `buffer` at `position`, unless that is where they are.
///
/// # Safety
/// As for [`ht_core::internal::Buffer::unpack`], except that the bytes may be their own destination.
#[inline]
pub(super) unsafe fn deliver(buffer: &RawBuffer, position: usize, bytes: *const u8, len: usize) {
    let home = buffer.contiguous().map(|at| at.wrapping_add(position));
    if home != Some(bytes.cast_mut()) {
        // SAFETY: the caller's promise.
        unsafe { buffer.unpack(position, bytes, len) }
    }
}

/// What a message from a rank to itself would do.
pub(super) fn copy(from: &RawBuffer, to: &RawBuffer) -> Result<()> {
    if from.len() > to.len() {
        let cause = "this rank sends itself more than it receives: bytes";
        return Err(Error::argument(ErrorClass::Truncate, cause, from.len()));
    }
    // SAFETY: it is long enough, and the buffers of a call are the same or do not overlap.
    unsafe { from.copy_into(to) };
    Ok(())
}

/// A buffer as one run of bytes: itself if it is one, or else scratch memory of its length.
pub(super) struct Flat {
    start: *mut u8,
    _scratch: Scratch,
}

impl Flat {
    /// For results, which [`deliver`] then takes to `buffer`.
    pub fn blank(store: Store, buffer: &RawBuffer) -> Result<Self> {
        let own = buffer.contiguous();
        let scratch = Scratch::new(store, own.is_none().into(), buffer.len())?;
        Ok(Self {
            start: own.unwrap_or(scratch.at(0)),
            _scratch: scratch,
        })
    }

    /// With the contents of `buffer`.
    pub fn filled(store: Store, buffer: &RawBuffer) -> Result<Self> {
        let flat = Self::blank(store, buffer)?;
        // SAFETY: it has room for the whole buffer.
        unsafe { view(buffer, 0..buffer.len(), flat.start) };
        Ok(flat)
    }

    pub fn at(&self, offset: usize) -> *mut u8 {
        self.start.wrapping_add(offset)
    }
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
