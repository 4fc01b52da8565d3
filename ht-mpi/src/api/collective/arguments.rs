//! What safe code can pass to a collective.

use ht_core::internal::{List, Store};

use crate::buffer::{Blocks, BlocksMut, BufferMut, Elements, ElementsMut, share};
use crate::collective::{Operands, ReduceScatter};
use crate::op::Reduction;
use crate::{Element, ReceiveBuffer, Result, SendBuffer};

/// In place of what is sent: this rank's data is in the buffer that it receives into.
#[derive(Clone, Copy, Debug)]
pub struct InPlace;

/// A [`SendBuffer`] of `T`s, or [`InPlace`].
pub trait OrInPlace<T> {
    #[doc(hidden)]
    fn unless_in_place(&self) -> Option<Elements<'_>>;
}

impl<B: SendBuffer + ?Sized> OrInPlace<B::Item> for B {
    #[inline(always)]
    fn unless_in_place(&self) -> Option<Elements<'_>> {
        Some(self.elements())
    }
}

impl<T> OrInPlace<T> for InPlace {
    #[inline(always)]
    fn unless_in_place(&self) -> Option<Elements<'_>> {
        None
    }
}

/// A block to send to each rank: a slice, array or `Vec` in equal parts, or [`Parts`](super::Parts).
pub trait SendBlocks {
    /// The type of its elements.
    type Item: Element;

    #[doc(hidden)]
    fn to_blocks(&self, store: Store, ranks: usize) -> Result<Blocks<'_>>;

    /// All the elements, and where each block starts among them.
    #[doc(hidden)]
    fn end_to_end(&self, store: Store, ranks: usize) -> Result<(&[Self::Item], List<usize>)>;
}

/// A block to receive from each rank: a slice, array or `Vec` in equal parts, or
/// [`PartsMut`](super::PartsMut).
pub trait ReceiveBlocks {
    /// The type of its elements.
    type Item: Element;

    #[doc(hidden)]
    fn to_blocks_mut(&mut self, store: Store, ranks: usize) -> Result<BlocksMut<'_>>;
}

macro_rules! equal_parts {
    ($($(#[$attribute:meta])* [$($generics:tt)*] $type:ty;)*) => {$(
        $(#[$attribute])*
        impl<T: Element, $($generics)*> SendBlocks for $type {
            type Item = T;

            fn to_blocks(&self, _: Store, ranks: usize) -> Result<Blocks<'_>> {
                Blocks::of(self, ranks)
            }

            fn end_to_end(&self, store: Store, ranks: usize) -> Result<(&[T], List<usize>)> {
                let counts = core::iter::repeat_n(share(self.len(), ranks), ranks);
                Ok((self, ReduceScatter::starts(store, counts)?))
            }
        }

        $(#[$attribute])*
        impl<T: Element, $($generics)*> ReceiveBlocks for $type {
            type Item = T;

            fn to_blocks_mut(&mut self, _: Store, ranks: usize) -> Result<BlocksMut<'_>> {
                BlocksMut::of(self, ranks)
            }
        }
    )*};
}

equal_parts! {
    [] [T];
    [const N: usize] [T; N];
    #[cfg(feature = "std")]
    [] std::vec::Vec<T>;
}

// Arguments in the shape that the entries of `ops` take.

pub(super) fn outgoing<'a>(
    store: Store,
    all: &'a (impl SendBlocks + ?Sized),
) -> impl FnOnce(usize) -> Result<Blocks<'a>> {
    move |ranks| all.to_blocks(store, ranks)
}

pub(super) fn incoming<'a>(
    store: Store,
    all: &'a mut (impl ReceiveBlocks + ?Sized),
) -> impl FnOnce(usize) -> Result<BlocksMut<'a>> {
    move |ranks| all.to_blocks_mut(store, ranks)
}

#[inline(always)]
pub(super) fn received<'a>(
    buffer: &'a mut (impl ReceiveBuffer + ?Sized),
) -> impl FnOnce() -> Result<BufferMut<'a>> {
    move || buffer.elements_mut().buffer()
}

pub(super) fn operands<'a>(
    send: Option<Elements<'a>>,
    receive: ElementsMut<'a>,
    reduction: Reduction<'a>,
) -> Result<Operands<'a>> {
    Ok(Operands {
        send: send.unwrap_or(*receive).buffer()?,
        receive: receive.buffer()?,
        reduction,
    })
}
