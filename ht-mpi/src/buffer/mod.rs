//! Memory as the operand of an operation, in types that prove what may be done with it.
//!
//! A [`Buffer`] or [`Bytes`] proves that its memory can be read for its lifetime. A [`BufferMut`]
//! or [`BytesMut`] proves that it can also be given any bytes. Like a `Cell`, each can be copied,
//! and none makes a reference to its memory. None proves what the memory holds: an algorithm that
//! reads a buffer before its receive has ended gets a wrong result.

mod blocks;
mod bytes;
mod elements;
mod raw;
#[cfg_attr(not(feature = "observers"), path = "run_type/absent.rs")]
pub(crate) mod run_type;

use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr::dangling;

pub use blocks::{Blocks, BlocksMut};
pub(crate) use blocks::{share, too_large};
pub use bytes::{Bytes, BytesMut, Scratch};
pub use elements::{Elements, ElementsMut};
use ht_core::internal::Buffer as _;
pub(crate) use raw::RawBuffer;

use crate::Result;
use crate::datatype::Datatype;

/// Elements of some datatype that can be read for `'a`.
#[derive(Clone)]
#[repr(transparent)]
pub struct Buffer<'a>(RawBuffer, PhantomData<&'a [u8]>);

/// Elements of some datatype that can be read and written for `'a`.
#[derive(Clone)]
#[repr(transparent)]
pub struct BufferMut<'a>(Buffer<'a>);

impl<'a> Buffer<'a> {
    /// No memory, for a message without data.
    // SAFETY: it has no bytes.
    pub const EMPTY: Self = Self(unsafe { RawBuffer::bytes(dangling(), 0) }, PhantomData);

    /// `count` elements of `datatype` at `base`.
    ///
    /// # Safety
    /// They can be read, and nothing else writes them, for as long as the result or an operation
    /// that gets it is in use.
    #[inline(always)]
    pub unsafe fn new(base: *const u8, count: usize, datatype: &Datatype) -> Result<Self> {
        // SAFETY: only a `BufferMut` is ever written.
        unsafe { RawBuffer::new(base, count, datatype) }.map(|raw| Self(raw, PhantomData))
    }

    /// The packed size in bytes.
    #[inline(always)]
    #[expect(clippy::len_without_is_empty, reason = "nothing asks")]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Its memory, if that is one run.
    #[inline(always)]
    pub fn contiguous(&self) -> Option<Bytes<'a>> {
        // SAFETY: the run is this buffer's memory.
        (self.0.contiguous()).map(|start| unsafe { Bytes::new(start, self.len()) })
    }

    /// Fills `to` with the packed bytes from `position` on, as far as there are any.
    #[inline]
    pub fn pack(&self, position: usize, to: BytesMut<'_>) {
        let length = to.len().min(self.len().saturating_sub(position));
        // SAFETY: `length` is within both.
        unsafe { self.0.pack(position, to.as_mut_ptr(), length) }
    }

    /// Copies its data into `to`. It does nothing if `to` is shorter.
    #[inline]
    pub fn copy_into(&self, to: &BufferMut<'_>) {
        debug_assert!(self.len() <= to.len());
        if self.len() <= to.len() {
            // SAFETY: `to` is writable and long enough.
            unsafe { self.0.copy_into(&to.0.0) }
        }
    }

    /// The whole elements among the `len` packed bytes from `position` on.
    #[must_use]
    pub fn elements_at(&self, position: usize, len: usize) -> Self {
        let position = position.min(self.len());
        let (mut raw, len) = (self.0.clone(), len.min(self.len() - position));
        let (size, extent) = (raw.scattered()).map_or((1, 1), |it| (it.size().max(1), it.extent()));
        raw.start = (raw.start).wrapping_offset(((position / size) as isize).wrapping_mul(extent));
        raw.length = len - len % size;
        Self(raw, PhantomData)
    }

    /// The same memory, for an operation that outlives the borrow.
    ///
    /// # Safety
    /// The memory stays borrowed until every operation that gets the result has ended.
    #[inline(always)]
    pub unsafe fn unbound(self) -> Buffer<'static> {
        Buffer(self.0, PhantomData)
    }

    /// Its address and datatype, for the engine and its observers.
    #[inline(always)]
    pub(crate) fn raw(&self) -> &RawBuffer {
        &self.0
    }
}

impl<'a> BufferMut<'a> {
    /// No memory, for a message without data.
    pub const EMPTY: Self = Self(Buffer::EMPTY);

    /// `count` elements of `datatype` at `base`.
    ///
    /// # Safety
    /// They can be given any bytes, and nothing else uses them, for as long as the result or an
    /// operation that gets it is in use.
    #[inline(always)]
    pub unsafe fn new(base: *mut u8, count: usize, datatype: &Datatype) -> Result<Self> {
        // SAFETY: what can be written can be read.
        unsafe { Buffer::new(base, count, datatype) }.map(Self)
    }

    /// Its memory, if that is one run.
    #[inline(always)]
    pub fn contiguous(&self) -> Option<BytesMut<'a>> {
        // SAFETY: the run is this buffer's memory.
        (self.raw().contiguous()).map(|start| unsafe { BytesMut::new(start, self.len()) })
    }

    /// Takes `from` as its packed bytes from `position` on, as far as it has room.
    #[inline]
    pub fn unpack(&self, position: usize, from: Bytes<'_>) {
        let length = from.len().min(self.len().saturating_sub(position));
        // SAFETY: `length` is within both.
        unsafe { self.raw().unpack(position, from.as_ptr(), length) }
    }

    /// As [`Buffer::elements_at`].
    #[must_use]
    pub fn elements_at(&self, position: usize, len: usize) -> Self {
        Self(self.0.elements_at(position, len))
    }

    /// As [`Buffer::unbound`].
    ///
    /// # Safety
    /// The memory stays borrowed until every operation that gets the result has ended.
    #[inline(always)]
    pub unsafe fn unbound(self) -> BufferMut<'static> {
        BufferMut(Buffer(self.0.0, PhantomData))
    }
}

impl<'a> Deref for BufferMut<'a> {
    type Target = Buffer<'a>;

    #[inline(always)]
    fn deref(&self) -> &Buffer<'a> {
        &self.0
    }
}

impl<'a> From<BufferMut<'a>> for Buffer<'a> {
    #[inline(always)]
    fn from(buffer: BufferMut<'a>) -> Self {
        buffer.0
    }
}

impl<'a> From<Bytes<'a>> for Buffer<'a> {
    #[inline(always)]
    fn from(bytes: Bytes<'a>) -> Self {
        // SAFETY: the result keeps the lifetime of the bytes, and is only read.
        let raw = unsafe { RawBuffer::bytes(bytes.as_ptr(), bytes.len()) };
        Self(raw, PhantomData)
    }
}

impl<'a> From<BytesMut<'a>> for BufferMut<'a> {
    #[inline(always)]
    fn from(bytes: BytesMut<'a>) -> Self {
        Self((*bytes).into())
    }
}

impl Buffer<'static> {
    /// For the engine's record of an operation.
    #[inline(always)]
    pub(crate) fn into_raw(self) -> RawBuffer {
        self.0
    }
}
