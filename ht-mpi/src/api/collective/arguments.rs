//! What safe code can pass to a collective.

use ht_core::internal::{List, Store};

use crate::buffer::RawBuffer;
use crate::collective::{Blocks, ReduceScatter};
use crate::{Element, Error, ErrorClass, Result, SendBuffer};

/// In place of what is sent: this rank's data is in the buffer that it receives into.
#[derive(Clone, Copy, Debug)]
pub struct InPlace;

/// A [`SendBuffer`] of `T`s, or [`InPlace`].
///
/// # Safety
/// As for [`SendBuffer`].
pub unsafe trait OrInPlace<T> {
    /// # Safety
    /// `self` stays borrowed until the operation is over.
    #[doc(hidden)]
    unsafe fn unless_in_place(&self) -> Result<Option<RawBuffer>>;
}

// SAFETY: it passes on what the buffer says.
unsafe impl<B: SendBuffer + ?Sized> OrInPlace<B::Item> for B {
    #[inline(always)]
    unsafe fn unless_in_place(&self) -> Result<Option<RawBuffer>> {
        // SAFETY: the caller's promise.
        unsafe { self.to_send() }.map(Some)
    }
}

// SAFETY: it names no memory.
unsafe impl<T> OrInPlace<T> for InPlace {
    #[inline(always)]
    unsafe fn unless_in_place(&self) -> Result<Option<RawBuffer>> {
        Ok(None)
    }
}

/// A block to send to each rank: a slice, array or `Vec` in equal parts, or [`Parts`](super::Parts).
///
/// # Safety
/// There are as many blocks as asked for, readable while `self` is borrowed.
pub unsafe trait SendBlocks {
    /// The type of its elements.
    type Item: Element;

    /// # Safety
    /// `self` stays borrowed until the operation is over.
    #[doc(hidden)]
    unsafe fn to_blocks(&self, store: Store, ranks: usize) -> Result<Blocks>;

    /// All the elements, and where each block starts among them.
    #[doc(hidden)]
    fn end_to_end(&self, store: Store, ranks: usize) -> Result<(&[Self::Item], List<usize>)>;
}

/// A block to receive from each rank: a slice, array or `Vec` in equal parts, or
/// [`PartsMut`](super::PartsMut).
///
/// # Safety
/// There are as many blocks as asked for, which may be given any bytes while `self` is borrowed.
pub unsafe trait ReceiveBlocks {
    /// The type of its elements.
    type Item: Element;

    /// # Safety
    /// `self` stays borrowed until the operation is over.
    #[doc(hidden)]
    unsafe fn to_blocks_mut(&mut self, store: Store, ranks: usize) -> Result<Blocks>;
}

/// The length of each of `ranks` equal parts of `len` elements.
fn share(len: usize, ranks: usize) -> Result<usize> {
    if !len.is_multiple_of(ranks) {
        let cause = "the buffer does not divide evenly among the ranks: length";
        return Err(Error::argument(ErrorClass::Count, cause, len));
    }
    Ok(len.checked_div(ranks).unwrap_or(0))
}

macro_rules! equal_parts {
    ($($(#[$attribute:meta])* [$($generics:tt)*] $type:ty;)*) => {$(
        $(#[$attribute])*
        // SAFETY: the blocks are the parts of a slice.
        unsafe impl<T: Element, $($generics)*> SendBlocks for $type {
            type Item = T;

            unsafe fn to_blocks(&self, _: Store, ranks: usize) -> Result<Blocks> {
                let count = share(self.len(), ranks)?;
                // SAFETY: the caller's promise.
                unsafe { Blocks::even(self.as_ptr().cast(), count, T::DATATYPE, ranks) }
            }

            fn end_to_end(&self, store: Store, ranks: usize) -> Result<(&[T], List<usize>)> {
                let counts = core::iter::repeat_n(share(self.len(), ranks), ranks);
                Ok((self, ReduceScatter::starts(store, counts)?))
            }
        }

        $(#[$attribute])*
        // SAFETY: the blocks are the parts of a slice of elements, which are valid for any bytes.
        unsafe impl<T: Element, $($generics)*> ReceiveBlocks for $type {
            type Item = T;

            unsafe fn to_blocks_mut(&mut self, _: Store, ranks: usize) -> Result<Blocks> {
                let count = share(self.len(), ranks)?;
                // SAFETY: the caller's promise.
                unsafe { Blocks::even(self.as_mut_ptr().cast(), count, T::DATATYPE, ranks) }
            }
        }
    )*};
}

equal_parts! {
    [] [T];
    [const N: usize] [T; N];
    #[cfg(feature = "host")]
    [] std::vec::Vec<T>;
}

/// Checks that a result buffer is as long as the result.
#[inline]
pub(super) fn check_result(receive: &RawBuffer, bytes: usize) -> Result<()> {
    if receive.len() != bytes {
        let cause = "the buffer for the result has the wrong length: bytes";
        return Err(Error::argument(ErrorClass::Count, cause, receive.len()));
    }
    Ok(())
}
