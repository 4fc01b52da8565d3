//! One buffer for each rank.

use ht_core::internal::{List, Store};

use crate::buffer::RawBuffer;
use crate::datatype::Datatype;
use crate::{Error, ErrorClass, Result};

/// The blocks that a rank sends to, or receives from, each of its peers.
pub struct Blocks(Kind);

enum Kind {
    Even { first: RawBuffer, stride: isize },
    Listed(List<RawBuffer>),
}

impl Blocks {
    /// `ranks` blocks of `count` elements, one after another.
    ///
    /// # Safety
    /// As for [`RawBuffer::new`] of all the elements.
    pub unsafe fn even(
        base: *const u8,
        count: usize,
        datatype: &Datatype,
        ranks: usize,
    ) -> Result<Self> {
        datatype.bytes(count.checked_mul(ranks).ok_or_else(|| too_large(count))?)?;
        Ok(Self(Kind::Even {
            // SAFETY: the caller's promise.
            first: unsafe { RawBuffer::new(base, count, datatype) }?,
            stride: datatype.extent().wrapping_mul(count as isize),
        }))
    }

    /// One block for everyone.
    pub fn same(first: RawBuffer) -> Self {
        Self(Kind::Even { first, stride: 0 })
    }

    /// Blocks of any size, place and type.
    pub fn listed(store: Store, blocks: impl Iterator<Item = Result<RawBuffer>>) -> Result<Self> {
        let mut list = List::with_capacity(store, blocks.size_hint().0)?;
        for block in blocks {
            list.push(block?)?;
        }
        Ok(Self(Kind::Listed(list)))
    }

    /// The packed length of the block of `rank`.
    pub(super) fn len_of(&self, rank: usize) -> usize {
        match &self.0 {
            Kind::Even { first, .. } => first.len(),
            Kind::Listed(blocks) => blocks[rank].len(),
        }
    }

    /// The packed length of each block, if the call gives one count for all.
    #[cfg(feature = "host")]
    pub(super) fn even_len(&self) -> Option<usize> {
        match &self.0 {
            Kind::Even { first, .. } => Some(first.len()),
            Kind::Listed(_) => None,
        }
    }

    /// The block of `rank`, which is below the number of blocks.
    pub(super) fn get(&self, rank: usize) -> RawBuffer {
        match &self.0 {
            // SAFETY: `even` was promised a block for each rank.
            Kind::Even { first, stride } => unsafe {
                first.shifted(stride.wrapping_mul(rank as isize))
            },
            Kind::Listed(blocks) => blocks[rank].clone(),
        }
    }
}

pub(super) fn too_large(count: usize) -> Error {
    Error::argument(ErrorClass::Count, "too large for memory: count", count)
}
