//! Elements in a device's memory.

use core::fmt;
use core::marker::PhantomData;

use super::Context;
use super::lend::as_bytes;
use super::memory::{Place, Transfer};
use super::wire::Span;
use crate::{Element, Error, ErrorClass, Result};

/// What kernels may do with a buffer. The host's commands may always read and write it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Read it and write it.
    #[default]
    ReadWrite,
    /// Take it only as an [`input`](super::Arguments::input).
    ReadOnly,
    /// Take it only as an [`output`](super::Arguments::output).
    WriteOnly,
}

/// `T`s in a device's memory. Offsets count elements.
///
/// Once it is dropped, its memory is free as soon as the commands on it have ended.
///
/// Host and device share its bytes as they are, so a struct should be `#[repr(C)]`, and must have
/// no padding:
///
/// ```compile_fail,E0080
/// # use ht_mpi::queue::{Access, Context};
/// #[derive(Clone, Copy, ht_mpi::Element)]
/// struct Padded(u32, u8);
/// # let mpi = ht_mpi::init()?;
/// # let context = Context::new(&mpi.world())?;
/// context.buffer::<Padded>(1, Access::ReadWrite, 10)?;
/// # Ok::<(), ht_mpi::Error>(())
/// ```
pub struct Buffer<'c, T> {
    pub(super) bytes: Bytes<'c>,
    elements: PhantomData<fn(T) -> T>,
}

/// The part of a buffer that does not depend on its type.
pub struct Bytes<'c> {
    pub(super) context: &'c Context<'c>,
    pub(super) device: usize,
    pub(super) span: Span,
}

mod sealed {
    pub trait Sealed {
        fn bytes(&self) -> &super::Bytes<'_>;
    }
}

/// A [`Buffer`] of any type, for a kernel's list of buffers.
pub trait AnyBuffer: sealed::Sealed {}

impl<T> sealed::Sealed for Buffer<'_, T> {
    fn bytes(&self) -> &Bytes<'_> {
        &self.bytes
    }
}

impl<T> AnyBuffer for Buffer<'_, T> {}

/// Padding would leave bytes with no value where another type may be read.
pub(super) const fn check_element<T: Element>() {
    const {
        assert!(
            size_of::<T>() != 0 && T::DATATYPE.size() == size_of::<T>(),
            "a buffer's elements must have bytes, and no padding"
        );
        assert!(
            align_of::<T>() <= ht_core::LINE,
            "buffers are aligned to 64 bytes"
        );
    }
}

impl Context<'_> {
    /// Makes a buffer of `len` zeroed elements on `device`.
    #[doc(alias = "clCreateBuffer")]
    pub fn buffer<T: Element>(
        &self,
        device: usize,
        access: Access,
        len: usize,
    ) -> Result<Buffer<'_, T>> {
        check_element::<T>();
        (self.allocate(device, access, (len, size_of::<T>()), None))
            .map(Buffer::new)
            .map_err(|error| error.in_call("Context::buffer"))
    }

    /// Makes a buffer on `device` that starts as a copy of `data`.
    pub fn buffer_from<T: Element>(
        &self,
        device: usize,
        access: Access,
        data: &[T],
    ) -> Result<Buffer<'_, T>> {
        (self.allocate(
            device,
            access,
            (data.len(), size_of::<T>()),
            Some(as_bytes(data)),
        ))
        .map(Buffer::new)
        .map_err(|error| error.in_call("Context::buffer_from"))
    }

    /// `data` has `len` elements.
    fn allocate(
        &self,
        device: usize,
        access: Access,
        (len, element_size): (usize, usize),
        data: Option<&[u8]>,
    ) -> Result<Bytes<'_>> {
        let bytes = len.saturating_mul(element_size);
        // Commands that have ended may hold the last of a dropped buffer.
        self.scheduler().poll(&self.comm);
        let start = (self.scheduler().device(device)?.heap.allocate(bytes))
            .map_err(|error| error.with_peer(device))?;
        let buffer = Bytes {
            context: self,
            device,
            span: Span {
                start,
                bytes,
                element_size,
                access,
            },
        };
        let transfer = match data {
            Some(data) => Transfer::Write(crate::buffer::Bytes::of(data), buffer.start()),
            None => Transfer::Zero(buffer.start(), bytes),
        };
        let outcome = self.scheduler().transfer(&self.comm, transfer);
        outcome.map(|()| buffer)
    }
}

impl<'c, T> Buffer<'c, T> {
    fn new(bytes: Bytes<'c>) -> Self {
        Self {
            bytes,
            elements: PhantomData,
        }
    }

    /// The number of its elements.
    pub fn len(&self) -> usize {
        self.bytes.span.bytes / size_of::<T>()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rank of its device.
    pub fn device(&self) -> usize {
        self.bytes.device
    }

    /// What kernels may do with it.
    pub fn access(&self) -> Access {
        self.bytes.span.access
    }
}

impl Bytes<'_> {
    pub(super) fn start(&self) -> Place {
        self.place_of(self.span)
    }

    pub(super) fn place_of(&self, part: Span) -> Place {
        Place {
            device: self.device,
            offset: part.start,
        }
    }

    /// The `len` elements from `offset`.
    pub(super) fn part(&self, offset: usize, len: usize) -> Result<Span> {
        let size = self.span.element_size;
        let end = offset.saturating_add(len);
        if end.saturating_mul(size) > self.span.bytes {
            let reason = "the range ends outside the buffer: end";
            return Err(Error::argument(ErrorClass::RmaRange, reason, end).with_peer(self.device));
        }
        Ok(Span {
            start: self.span.start + offset * size,
            bytes: len * size,
            ..self.span
        })
    }
}

impl Drop for Bytes<'_> {
    fn drop(&mut self) {
        self.context.scheduler().release_buffer(self.start());
    }
}

impl<T> fmt::Debug for Buffer<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Buffer"))
            .field("device", &self.device())
            .field("len", &self.len())
            .field("access", &self.access())
            .finish()
    }
}
