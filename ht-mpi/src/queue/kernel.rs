//! Kernels, and the buffers that they are lent.

use core::fmt;
use core::ptr::NonNull;

use serde::Deserialize;

use super::Access;
use super::buffer::check_element;
use super::wire::Span;
use crate::{Element, Error, ErrorClass, Result};

/// A function that a device offers under a name.
///
/// If it fails, so does its event, with the same class, cause and value.
#[derive(Clone, Copy)]
pub struct Kernel<'k> {
    pub(super) name: &'k str,
    pub(super) function: &'k dyn Fn(&mut Arguments<'_>) -> Result<()>,
}

impl<'k> Kernel<'k> {
    /// Offers `function` as `name`, which has at most 255 bytes.
    pub const fn new(
        name: &'k str,
        function: &'k dyn Fn(&mut Arguments<'_>) -> Result<()>,
    ) -> Self {
        Self { name, function }
    }
}

/// What [`Queue::run`](super::Queue::run) gave a kernel: a value, and buffers numbered from 0.
///
/// The slices last until the kernel returns, and no longer:
///
/// ```compile_fail,E0521
/// # use ht_mpi::queue::Kernel;
/// let kept = std::cell::Cell::new(&[0u8][..]);
/// Kernel::new("keep", &|arguments| Ok(kept.set(arguments.input(0)?)));
/// ```
pub struct Arguments<'a> {
    memory: NonNull<u8>,
    spans: &'a [Span],
    value: &'a [u8],
    /// A bit for each buffer that has been lent, and for each of those that was lent to write.
    lent: u32,
    written: u32,
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// The spans of `memory` are valid, and nothing else uses them for `'a`.
    pub(super) unsafe fn new(memory: NonNull<u8>, spans: &'a [Span], value: &'a [u8]) -> Self {
        Self {
            memory,
            spans,
            value,
            lent: 0,
            written: 0,
        }
    }

    /// The value. One that is no `T` is an error of class `Type`.
    pub fn value<T: Deserialize<'a>>(&self) -> Result<T> {
        match postcard::take_from_bytes(self.value) {
            Ok((value, [])) => Ok(value),
            _ => Err(Error::new(
                ErrorClass::Type,
                "the value does not decode as the type that the kernel takes",
            )),
        }
    }

    /// A buffer to read. It must not be write-only.
    pub fn input<T: Element>(&mut self, index: usize) -> Result<&'a [T]> {
        // SAFETY: any bits are valid elements, and no slice to write overlaps this one.
        Ok(unsafe { self.lend(index, Access::ReadOnly)?.as_ref() })
    }

    /// A buffer to write. It must not be read-only.
    pub fn output<T: Element>(&mut self, index: usize) -> Result<&'a mut [T]> {
        // SAFETY: any bits are valid elements, and no other slice overlaps this one.
        Ok(unsafe { self.lend(index, Access::WriteOnly)?.as_mut() })
    }

    /// A buffer to read and write. It must allow both.
    pub fn update<T: Element>(&mut self, index: usize) -> Result<&'a mut [T]> {
        // SAFETY: as in `output`.
        Ok(unsafe { self.lend(index, Access::ReadWrite)?.as_mut() })
    }

    fn lend<T: Element>(&mut self, index: usize, wanted: Access) -> Result<NonNull<[T]>> {
        check_element::<T>();
        let (start, bytes) = self.claim(index, wanted, (size_of::<T>(), align_of::<T>()))?;
        Ok(NonNull::slice_from_raw_parts(
            start.cast(),
            bytes / size_of::<T>(),
        ))
    }

    fn claim(
        &mut self,
        index: usize,
        wanted: Access,
        (size, alignment): (usize, usize),
    ) -> Result<(NonNull<u8>, usize)> {
        let refuse = |class, reason| Err(Error::argument(class, reason, index));
        let Some(span) = self.spans.get(index) else {
            return refuse(
                ErrorClass::Arg,
                "the kernel was given no such buffer: index",
            );
        };
        match span.access {
            access if access == wanted => {}
            Access::ReadWrite => {}
            Access::ReadOnly => return refuse(ErrorClass::Access, "a buffer is read-only: index"),
            Access::WriteOnly => {
                return refuse(ErrorClass::Access, "a buffer is write-only: index");
            }
        }
        // SAFETY: the span lies within the memory.
        let start = unsafe { self.memory.add(span.start) };
        if span.element_size != size || !start.addr().get().is_multiple_of(alignment) {
            return refuse(
                ErrorClass::Type,
                "a buffer's elements have another size: index",
            );
        }
        let writes = wanted != Access::ReadOnly;
        let rivals = if writes { self.lent } else { self.written };
        let overlaps = |(number, other): (usize, &Span)| {
            rivals >> number & 1 != 0
                && other.start < span.start + span.bytes
                && span.start < other.start + other.bytes
        };
        if self.spans.iter().enumerate().any(overlaps) {
            return refuse(
                ErrorClass::Access,
                "a buffer that is written is taken twice: index",
            );
        }
        self.lent |= 1 << index;
        self.written |= u32::from(writes) << index;
        Ok((start, span.bytes))
    }
}

impl fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Kernel"))
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Arguments<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Arguments"))
            .field("buffers", &self.spans.len())
            .finish_non_exhaustive()
    }
}
