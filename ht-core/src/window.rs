//! The allocator of a rank's window memory.

use core::ops::Range;

use crate::format::PAGE;
use crate::storage::{List, Store};
use crate::{Capacity, Error, Fabric, LINE, Platform, Result};

/// Hands out a rank's window memory in whole cache lines; peers reach it with [`Fabric::put`]
/// and [`Fabric::get`]. Its table is in private storage, where no peer can corrupt it.
pub struct WindowHeap {
    /// The blocks in use, in order of offset, unless the platform has a pager to allocate them.
    blocks: List<Range<usize>>,
    /// No block before this index has a gap in front of it.
    packed: usize,
}

impl WindowHeap {
    /// A heap with nothing allocated. A rank must have only one.
    pub const fn new(store: Store) -> Self {
        Self {
            blocks: List::new(store),
            packed: 0,
        }
    }

    /// Allocates `length` bytes and returns their offset in the region. They hold old data.
    pub fn allocate(&mut self, fabric: &Fabric<impl Platform>, length: usize) -> Result<usize> {
        const FULL: Error = Error::Full(Capacity::Window);
        if let Some(pager) = fabric.pager() {
            return pager.allocate(length);
        }
        let window = fabric.layout().window(fabric.rank());
        let length = length.max(1).checked_next_multiple_of(LINE).ok_or(FULL)?;
        let align = if length >= 4 * PAGE { PAGE } else { LINE };
        let mut index = self.packed;
        loop {
            let before = self.blocks.get(index.wrapping_sub(1));
            let gap_start = before.map_or(window.start, |block| block.end);
            let gap_end = self.blocks.get(index).map_or(window.end, |next| next.start);
            let start = gap_start.next_multiple_of(align);
            if length <= gap_end.saturating_sub(start) {
                self.blocks.reserve(1)?;
                if !fabric.platform().commit(start, length) {
                    return Err(FULL);
                }
                self.blocks.insert(index, start..start + length)?;
                return Ok(start);
            }
            if index == self.blocks.len() {
                return Err(FULL);
            }
            if gap_start == gap_end && index == self.packed {
                self.packed += 1;
            }
            index += 1;
        }
    }

    /// Frees the block that starts at `offset`.
    pub fn free(&mut self, fabric: &Fabric<impl Platform>, offset: usize) -> Result<()> {
        if let Some(pager) = fabric.pager() {
            return pager.free(offset);
        }
        let found = self.blocks.binary_search_by_key(&offset, |it| it.start);
        let index = found.map_err(|_| Error::OutOfRange { offset, length: 0 })?;
        let block = self.blocks.remove(index);
        self.packed = self.packed.min(index);
        fabric.platform().release(block.start, block.len());
        Ok(())
    }
}
