//! Contiguous memory.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Deref;

use bytemuck::{NoUninit, Pod};
use ht_core::internal::{List, Store};

use crate::Result;

/// One run of bytes that can be read for `'a`.
#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    start: *mut u8,
    len: usize,
    memory: PhantomData<&'a [u8]>,
}

/// One run of bytes that can be read and written for `'a`.
#[derive(Clone, Copy)]
pub struct BytesMut<'a>(Bytes<'a>);

// SAFETY: it stands for a borrow of plain bytes, and an operation runs on one thread at a time.
unsafe impl Send for Bytes<'_> {}

impl<'a> Bytes<'a> {
    /// `len` bytes at `start`.
    ///
    /// # Safety
    /// As for [`Buffer::new`](super::Buffer::new).
    #[inline(always)]
    pub const unsafe fn new(start: *const u8, len: usize) -> Self {
        Self {
            start: start.cast_mut(),
            len,
            memory: PhantomData,
        }
    }

    /// The bytes of `values`.
    #[inline(always)]
    pub const fn of<T: NoUninit>(values: &'a [T]) -> Self {
        // SAFETY: the slice is borrowed for `'a`.
        unsafe { Self::new(values.as_ptr().cast(), size_of_val(values)) }
    }

    /// How many there are.
    #[inline(always)]
    pub const fn len(self) -> usize {
        self.len
    }

    /// The address of the first.
    #[inline(always)]
    pub const fn as_ptr(self) -> *const u8 {
        self.start
    }

    /// `len` of them from `at` on. It stops at the end, so that a board links no panic.
    #[inline(always)]
    #[must_use]
    pub fn part(self, at: usize, len: usize) -> Self {
        debug_assert!(at <= self.len && len <= self.len - at);
        let at = at.min(self.len);
        Self {
            start: self.start.wrapping_add(at),
            len: len.min(self.len - at),
            ..self
        }
    }
}

impl<'a> BytesMut<'a> {
    /// `len` bytes at `start`.
    ///
    /// # Safety
    /// As for [`BufferMut::new`](super::BufferMut::new).
    #[inline(always)]
    pub const unsafe fn new(start: *mut u8, len: usize) -> Self {
        // SAFETY: what can be written can be read.
        Self(unsafe { Bytes::new(start, len) })
    }

    /// The bytes of `values`.
    #[inline(always)]
    pub const fn of<T: Pod>(values: &'a mut [T]) -> Self {
        // SAFETY: the slice is borrowed for `'a`, and any bytes are a `T`.
        unsafe { Self::new(values.as_mut_ptr().cast(), size_of_val(values)) }
    }

    /// The bytes of `room`, such as an array on the stack.
    #[inline(always)]
    pub const fn uninit<T>(room: &'a mut MaybeUninit<T>) -> Self {
        // SAFETY: it is borrowed for `'a`, and may hold anything.
        unsafe { Self::new(room.as_mut_ptr().cast(), size_of::<T>()) }
    }

    /// The address of the first.
    #[inline(always)]
    pub const fn as_mut_ptr(self) -> *mut u8 {
        self.0.start
    }

    /// The `len` bytes from `at` on, or as many as there are.
    #[inline(always)]
    #[must_use]
    pub fn part(self, at: usize, len: usize) -> Self {
        Self(self.0.part(at, len))
    }

    /// Its two halves.
    #[inline(always)]
    pub fn halves(self) -> (Self, Self) {
        let half = self.len() / 2;
        (self.part(0, half), self.part(half, half))
    }

    /// Sets each to `value`.
    #[inline(always)]
    pub fn fill(self, value: u8) {
        // SAFETY: they can be given any bytes.
        unsafe { self.0.start.write_bytes(value, self.0.len) }
    }

    /// Copies as much of `from` as fits. The two may overlap.
    #[inline(always)]
    pub fn copy_from(self, from: Bytes<'_>) {
        // SAFETY: the length is within both.
        unsafe { self.0.start.copy_from(from.start, from.len.min(self.0.len)) }
    }
}

#[cfg(feature = "shm")]
impl BytesMut<'_> {
    /// Like [`copy_from`](Self::copy_from), for memory that a peer is about to read.
    #[inline(always)]
    pub(crate) fn fill_for_peer(
        self,
        fabric: &ht_core::Fabric<impl ht_core::Platform>,
        from: Bytes<'_>,
        proximity: ht_core::internal::Proximity,
    ) {
        let (to, len) = (self.0.start, from.len.min(self.0.len));
        if to.addr().abs_diff(from.start.addr()) < len {
            return self.copy_from(from);
        }
        // SAFETY: the length is within both, and they do not overlap.
        unsafe { fabric.copy_for_peer(from.start, to, len, proximity) }
    }
}

impl<'a> Deref for BytesMut<'a> {
    type Target = Bytes<'a>;

    #[inline(always)]
    fn deref(&self) -> &Bytes<'a> {
        &self.0
    }
}

/// Temporary memory from a rank's storage.
pub struct Scratch {
    /// The bytes lie in its spare room, so they need no value.
    room: List<u8>,
    len: usize,
}

impl Scratch {
    /// `len` bytes with no value yet.
    #[inline]
    pub fn new(store: Store, len: usize) -> Result<Self> {
        let room = List::with_capacity(store, len)?;
        Ok(Self { room, len })
    }

    /// Gives it `len` bytes with no value yet. It never gives memory back.
    #[inline]
    #[cfg_attr(not(feature = "shm"), expect(dead_code))]
    pub fn resize(&mut self, len: usize) -> Result<BytesMut<'_>> {
        self.room.reserve(len)?;
        self.len = len;
        Ok(self.bytes())
    }

    /// Its memory, which stays in place when the scratch moves.
    #[inline(always)]
    pub fn bytes(&self) -> BytesMut<'_> {
        // SAFETY: the list has that much room, and nothing makes a reference to it.
        unsafe { BytesMut::new(self.room.start(), self.len) }
    }
}

// SAFETY: the memory is valid for the value's lifetime, and the engine receives only into the
// bytes of a `BytesMut`.
unsafe impl ht_core::internal::Buffer for Bytes<'_> {
    #[inline(always)]
    fn length(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn contiguous(&self) -> Option<*mut u8> {
        Some(self.start)
    }
}
