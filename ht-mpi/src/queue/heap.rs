//! The host's record of the buffers in one device's memory.

use ht_core::LINE;
use ht_core::Store;
use ht_core::internal::List;

use super::graph::Fifo;
use crate::{Error, ErrorClass, Result};

pub struct Heap {
    pub size: usize,
    /// In order of offset.
    blocks: List<Block>,
    used: usize,
}

/// A buffer's memory, in whole cache lines.
pub struct Block {
    start: usize,
    end: usize,
    /// The buffer itself, and the commands on it that have not ended.
    pub holders: usize,
    /// The outstanding submissions on it. While there are any, a kernel may have a slice of it.
    pub submissions: usize,
    /// The transfers that wait for those.
    pub waiting: Fifo,
}

impl Heap {
    pub fn new(store: Store, size: usize) -> Self {
        Self {
            size,
            blocks: List::new(store),
            used: 0,
        }
    }

    /// Takes the first gap that fits, and returns the start of a block with one holder.
    pub fn allocate(&mut self, bytes: usize) -> Result<usize> {
        let end_of = |index: usize| self.blocks.get(index).map_or(0, |block| block.end);
        let count = self.blocks.len();
        let has_gaps = end_of(count.wrapping_sub(1)) != self.used;
        // An empty buffer takes room too, so that its start names it.
        let bytes = bytes.max(1);
        let (index, start) = (if has_gaps { 0 } else { count }..=count)
            .map(|index| (index, end_of(index.wrapping_sub(1))))
            .find(|&(index, start)| {
                let limit = self.blocks.get(index).map_or(self.size, |next| next.start);
                bytes <= limit - start
            })
            .ok_or_else(|| {
                Error::argument(ErrorClass::NoMem, "the device is full: bytes", bytes)
            })?;
        let end = (start + bytes).next_multiple_of(LINE).min(self.size);
        let block = Block {
            start,
            end,
            holders: 1,
            submissions: 0,
            waiting: Fifo::EMPTY,
        };
        self.blocks.insert(index, block)?;
        self.used += end - start;
        Ok(start)
    }

    fn index_of(&self, start: usize) -> usize {
        self.blocks.partition_point(|block| block.start < start)
    }

    pub fn block(&mut self, start: usize) -> &mut Block {
        let index = self.index_of(start);
        &mut self.blocks[index]
    }

    /// Frees the block if this was its last holder.
    pub fn release(&mut self, start: usize) {
        let index = self.index_of(start);
        self.blocks[index].holders -= 1;
        if self.blocks[index].holders == 0 {
            self.used -= self.blocks.remove(index).end - start;
        }
    }
}
