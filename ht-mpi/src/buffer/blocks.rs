//! One buffer for each rank.

use core::ops::Deref;

use ht_core::internal::{List, Store};

use super::{Buffer, BufferMut};
use crate::datatype::{Datatype, Element};
use crate::{Error, ErrorClass, Result};

/// The blocks that a rank sends to each of its peers.
pub struct Blocks<'a>(Kind<'a>);

/// The blocks that a rank receives from each of its peers.
pub struct BlocksMut<'a>(Blocks<'a>);

enum Kind<'a> {
    Even {
        first: Buffer<'a>,
        stride: isize,
        /// The memory holds so many. Any more are the last one again.
        count: usize,
    },
    Listed(List<Buffer<'a>>),
}

impl<'a> Blocks<'a> {
    /// `ranks` blocks of `count` elements, one after another.
    ///
    /// # Safety
    /// As for [`Buffer::new`] of all the elements.
    #[cfg_attr(feature = "inlining", inline)]
    pub unsafe fn even(
        base: *const u8,
        count: usize,
        datatype: &Datatype,
        ranks: usize,
    ) -> Result<Self> {
        datatype.bytes(count.checked_mul(ranks).ok_or_else(|| too_large(count))?)?;
        let count = if ranks == 0 { 0 } else { count };
        Ok(Self(Kind::Even {
            // SAFETY: the first block is among those elements.
            first: unsafe { Buffer::new(base, count, datatype) }?,
            stride: datatype.extent().wrapping_mul(count as isize),
            count: ranks.max(1),
        }))
    }

    /// A slice in `ranks` equal parts.
    pub fn of<T: Element>(slice: &'a [T], ranks: usize) -> Result<Self> {
        let count = share(slice.len(), ranks)?;
        // SAFETY: the parts lie in the slice, which is borrowed for `'a`.
        unsafe { Self::even(slice.as_ptr().cast(), count, T::DATATYPE, ranks) }
    }

    /// One block for everyone.
    pub fn same(first: Buffer<'a>) -> Self {
        Self(Kind::Even {
            first,
            stride: 0,
            count: 1,
        })
    }

    /// Blocks of any size, place and type.
    pub fn listed(store: Store, blocks: impl Iterator<Item = Result<Buffer<'a>>>) -> Result<Self> {
        let mut list = List::with_capacity(store, blocks.size_hint().0)?;
        for block in blocks {
            list.push(block?)?;
        }
        Ok(Self(Kind::Listed(list)))
    }

    /// The packed length of the block of `rank`.
    #[cfg_attr(feature = "inlining", inline(always))]
    pub(crate) fn len_of(&self, rank: usize) -> usize {
        match &self.0 {
            Kind::Even { first, .. } => first.len(),
            Kind::Listed(blocks) => blocks[rank].len(),
        }
    }

    /// The packed length of each block, if the call gives one count for all.
    #[inline]
    pub fn even_len(&self) -> Option<usize> {
        match &self.0 {
            Kind::Even { first, .. } => Some(first.len()),
            Kind::Listed(_) => None,
        }
    }

    /// The block of `rank`.
    #[cfg_attr(feature = "inlining", inline(always))]
    pub(crate) fn get(&self, rank: usize) -> Buffer<'a> {
        match self.0 {
            Kind::Even {
                ref first,
                stride,
                count,
            } => {
                let offset = stride.wrapping_mul(rank.min(count - 1) as isize);
                let mut block = first.clone();
                block.0.start = block.0.start.wrapping_offset(offset);
                block
            }
            Kind::Listed(ref blocks) => blocks[rank].clone(),
        }
    }
}

impl<'a> BlocksMut<'a> {
    /// As [`Blocks::even`].
    ///
    /// # Safety
    /// As for [`BufferMut::new`] of all the elements.
    #[cfg_attr(feature = "inlining", inline)]
    pub unsafe fn even(
        base: *mut u8,
        count: usize,
        datatype: &Datatype,
        ranks: usize,
    ) -> Result<Self> {
        // SAFETY: what can be written can be read.
        unsafe { Blocks::even(base, count, datatype, ranks) }.map(Self)
    }

    /// As [`Blocks::of`].
    pub fn of<T: Element>(slice: &'a mut [T], ranks: usize) -> Result<Self> {
        let count = share(slice.len(), ranks)?;
        // SAFETY: the parts lie in the slice, which is borrowed for `'a` and takes any bytes.
        unsafe { Self::even(slice.as_mut_ptr().cast(), count, T::DATATYPE, ranks) }
    }

    /// As [`Blocks::same`].
    pub fn same(block: BufferMut<'a>) -> Self {
        Self(Blocks::same(block.0))
    }

    /// As [`Blocks::listed`].
    pub fn listed(
        store: Store,
        blocks: impl Iterator<Item = Result<BufferMut<'a>>>,
    ) -> Result<Self> {
        Blocks::listed(store, blocks.map(|block| block.map(Buffer::from))).map(Self)
    }

    /// The block of `rank`.
    #[cfg_attr(feature = "inlining", inline(always))]
    pub(crate) fn get(&self, rank: usize) -> BufferMut<'a> {
        BufferMut(self.0.get(rank))
    }
}

impl<'a> Deref for BlocksMut<'a> {
    type Target = Blocks<'a>;

    fn deref(&self) -> &Blocks<'a> {
        &self.0
    }
}

impl<'a> From<BlocksMut<'a>> for Blocks<'a> {
    fn from(blocks: BlocksMut<'a>) -> Self {
        blocks.0
    }
}

/// The length of each of `ranks` equal parts of `len` elements.
pub(crate) fn share(len: usize, ranks: usize) -> Result<usize> {
    if !len.is_multiple_of(ranks) {
        let cause = "the buffer does not divide evenly among the ranks: length";
        return Err(Error::argument(ErrorClass::Count, cause, len));
    }
    Ok(len.checked_div(ranks).unwrap_or(0))
}

pub(crate) fn too_large(count: usize) -> Error {
    Error::argument(ErrorClass::Count, "too large for memory: count", count)
}
