//! Unequal blocks, for what C calls the `v` and `w` forms.

use core::ops::Range;

use ht_core::internal::{List, Store};

use super::{ReceiveBlocks, SendBlocks};
use crate::buffer::{Blocks, BlocksMut, Buffer, BufferMut};
use crate::collective::ReduceScatter;
use crate::datatype::Datatype;
use crate::{Element, Error, ErrorClass, Layout, Result};

/// How a slice of `T` is divided into a block for each rank.
///
/// ```
/// # ht_mpi::run_threads(3, |mpi| {
/// let world = mpi.world();
/// let (mine, mut all) = (vec![world.rank() as u8; world.rank()], [0u8; 3]);
/// world.all_gather(&mine, &mut ht_mpi::Partition::Counts(&[0, 1, 2]).of_mut(&mut all))?;
/// assert_eq!(all, [1, 2, 2]);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Partition<'a, T> {
    /// Blocks of these lengths, one after another from the start.
    Counts(&'a [usize]),
    /// Blocks anywhere.
    Ranges(&'a [Range<usize>]),
    /// Each block is what a layout selects, counting from an index.
    Layouts(&'a [(usize, &'a Layout<T>)]),
}

/// A slice to send, in the blocks of a [`Partition`].
#[derive(Clone, Copy, Debug)]
pub struct Parts<'a, T> {
    partition: Partition<'a, T>,
    slice: &'a [T],
}

/// A slice to receive into, in the blocks of a [`Partition`].
#[derive(Debug)]
pub struct PartsMut<'a, T> {
    partition: Partition<'a, T>,
    slice: &'a mut [T],
}

fn past_the_end(len: usize) -> Error {
    let cause = "a block reaches past the slice: length";
    Error::argument(ErrorClass::Buffer, cause, len)
}

impl<'a, T: Element> Partition<'a, T> {
    /// The blocks of `slice`, to send. The collective checks that they fit.
    pub fn of(self, slice: &'a [T]) -> Parts<'a, T> {
        let partition = self;
        Parts { partition, slice }
    }

    /// The blocks of `slice`, to receive into. The collective checks that they fit.
    pub fn of_mut(self, slice: &'a mut [T]) -> PartsMut<'a, T> {
        let partition = self;
        PartsMut { partition, slice }
    }

    fn check_ranks(self, ranks: usize) -> Result<()> {
        let blocks = match self {
            Self::Counts(counts) => counts.len(),
            Self::Ranges(ranges) => ranges.len(),
            Self::Layouts(layouts) => layouts.len(),
        };
        if blocks != ranks {
            let cause = "the partition needs one block for each rank: blocks";
            return Err(Error::argument(ErrorClass::Count, cause, blocks));
        }
        Ok(())
    }

    /// Each block's first index, count and datatype, which are checked against `total` elements.
    fn blocks(
        self,
        total: usize,
        ranks: usize,
    ) -> Result<impl Iterator<Item = Result<(usize, usize, &'a Datatype)>>> {
        self.check_ranks(ranks)?;
        let mut end = 0usize;
        Ok((0..ranks).map(move |rank| {
            let (index, count, datatype): (_, _, &Datatype) = match self {
                Self::Counts(counts) => (end, counts[rank], T::DATATYPE),
                Self::Ranges(ranges) => (ranges[rank].start, ranges[rank].len(), T::DATATYPE),
                Self::Layouts(layouts) => (layouts[rank].0, 1, layouts[rank].1.datatype()),
            };
            end = end.saturating_add(count);
            datatype.bytes(count)?;
            let (first, len) = datatype.span(count);
            let room = total.checked_sub(index).map(|left| left * size_of::<T>());
            if first < 0 || room.is_none_or(|room| first as usize + len > room) {
                return Err(past_the_end(total));
            }
            Ok((index, count, datatype))
        }))
    }
}

impl<T: Element> SendBlocks for Parts<'_, T> {
    type Item = T;

    fn to_blocks(&self, store: Store, ranks: usize) -> Result<Blocks<'_>> {
        let (len, start) = (self.slice.len(), self.slice.as_ptr());
        let blocks = self.partition.blocks(len, ranks)?.map(|block| {
            let (index, count, datatype) = block?;
            // SAFETY: the block lies within the slice, which is borrowed with `self`.
            unsafe { Buffer::new(start.add(index).cast(), count, datatype) }
        });
        Blocks::listed(store, blocks)
    }

    fn end_to_end(&self, store: Store, ranks: usize) -> Result<(&[T], List<usize>)> {
        let Partition::Counts(counts) = self.partition else {
            let cause = "a reduce-scatter needs a partition by counts";
            return Err(Error::new(ErrorClass::Arg, cause));
        };
        self.partition.check_ranks(ranks)?;
        let starts = ReduceScatter::starts(store, counts.iter().copied().map(Ok))?;
        let all = self.slice.get(..starts[ranks]);
        Ok((all.ok_or(past_the_end(self.slice.len()))?, starts))
    }
}

impl<T: Element> ReceiveBlocks for PartsMut<'_, T> {
    type Item = T;

    fn to_blocks_mut(&mut self, store: Store, ranks: usize) -> Result<BlocksMut<'_>> {
        let (len, start) = (self.slice.len(), self.slice.as_mut_ptr());
        let blocks = self.partition.blocks(len, ranks)?.map(|block| {
            let (index, count, datatype) = block?;
            // SAFETY: the block lies within the slice, whose elements are valid for any bytes.
            unsafe { BufferMut::new(start.add(index).cast(), count, datatype) }
        });
        BlocksMut::listed(store, blocks)
    }
}
