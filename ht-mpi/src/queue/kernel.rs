//! Kernels, and the buffers that they are lent.

use core::fmt;

use serde::Deserialize;

use super::Access;
use super::lend::Lender;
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
    pub(super) buffers: Lender<'a>,
    pub(super) value: &'a [u8],
}

impl<'a> Arguments<'a> {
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
        self.check(index, Access::ReadOnly)?;
        self.buffers.read(index)
    }

    /// A buffer to write. It must not be read-only.
    pub fn output<T: Element>(&mut self, index: usize) -> Result<&'a mut [T]> {
        self.check(index, Access::WriteOnly)?;
        self.buffers.write(index)
    }

    /// A buffer to read and write. It must allow both.
    pub fn update<T: Element>(&mut self, index: usize) -> Result<&'a mut [T]> {
        self.check(index, Access::ReadWrite)?;
        self.buffers.write(index)
    }

    fn check(&self, index: usize, wanted: Access) -> Result<()> {
        let (class, reason) = match self.buffers.spans.get(index).map(|span| span.access) {
            Some(access) if access == wanted => return Ok(()),
            Some(Access::ReadWrite) => return Ok(()),
            Some(Access::ReadOnly) => (ErrorClass::Access, "a buffer is read-only: index"),
            Some(Access::WriteOnly) => (ErrorClass::Access, "a buffer is write-only: index"),
            None => (
                ErrorClass::Arg,
                "the kernel was given no such buffer: index",
            ),
        };
        Err(Error::argument(class, reason, index))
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
            .field("buffers", &self.buffers.spans.len())
            .finish_non_exhaustive()
    }
}
