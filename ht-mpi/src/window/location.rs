//! Places in control blocks and outboxes, wherever this rank has them mapped.

use core::ops::Add;

use ht_core::Region;

use super::Fabric;
use super::transfer::in_stages;
use crate::buffer::{Buffer, BufferMut, BytesMut};
use crate::engine::Port;
use crate::shm::IfShm;

/// A place in window memory. On a board it is only an offset in the region.
#[derive(Clone, Copy)]
pub(super) struct Location {
    /// The block that it lies in if that is mapped by itself, or else the region.
    within: IfShm<Region<'static>>,
    offset: usize,
}

impl Add<usize> for Location {
    type Output = Self;

    #[inline(always)]
    fn add(mut self, bytes: usize) -> Self {
        self.offset += bytes;
        self
    }
}

impl Location {
    #[inline(always)]
    pub fn in_region(fabric: &Fabric, offset: usize) -> Self {
        let within = IfShm::new(|| fabric.platform().lasting_region());
        Self { within, offset }
    }

    pub fn start_of(block: Region<'static>) -> Self {
        let within = IfShm::new(|| block);
        Self { within, offset: 0 }
    }

    /// The memory that it lies in, given the platform's `region`, and its offset there.
    #[inline(always)]
    pub fn open(self, region: Region<'_>) -> (Region<'_>, usize) {
        (self.within.get().unwrap_or(region), self.offset)
    }

    /// As [`Fabric::load`]. Only a coherent platform maps blocks, so upkeep gets region offsets.
    #[inline(always)]
    pub fn load(self, fabric: &Fabric) -> u32 {
        let Some(within) = self.within.get() else {
            return fabric.load(self.offset);
        };
        fabric.refresh(self.offset, 4);
        within.load(self.offset)
    }

    /// A load with no upkeep: of this rank's own word, or of a line that has just been refreshed.
    #[inline(always)]
    pub fn peek(self, fabric: &Fabric) -> u32 {
        let (region, offset) = self.open(fabric.region());
        region.load(offset)
    }

    /// As [`Fabric::store`].
    #[inline(always)]
    pub fn store(self, fabric: &Fabric, value: u32) {
        let Some(within) = self.within.get() else {
            return fabric.store(self.offset, value);
        };
        within.store(self.offset, value);
        fabric.publish(self.offset, 4);
    }

    /// Whether it is the region's offset 0, which stands for no block.
    #[inline(always)]
    pub fn is_nowhere(self, fabric: &Fabric) -> bool {
        let is_region = |within: Region<'_>| within.pointer(0, 0) == fabric.region().pointer(0, 0);
        self.offset == 0 && self.within.get().is_none_or(is_region)
    }

    /// The `len` bytes from here, for ordinary loads and stores.
    #[inline(always)]
    pub fn bytes(self, fabric: &Fabric, len: usize) -> BytesMut<'_> {
        let (region, offset) = self.open(fabric.region());
        // SAFETY: `pointer` checks the range, and no reference points into a region.
        unsafe { BytesMut::new(region.pointer(offset, len), len) }
    }

    /// Writes here the `len` packed bytes of `from` that start at `position`.
    pub fn write(self, fabric: &Fabric, from: &Buffer<'_>, position: usize, len: usize) {
        if !fabric.features().has(Port::SPECIAL_MEMORY) {
            return from.pack(position, self.bytes(fabric, len));
        }
        _ = in_stages(len, |done, stage| {
            from.pack(position + done, stage);
            // SAFETY: the stage is readable, and is on the stack.
            unsafe { fabric.copy_in(self.offset + done, stage.as_ptr(), stage.len()) };
            Ok(())
        });
    }

    /// Reads `len` bytes from here, as the packed bytes of `to` that start at `position`.
    pub fn read(self, fabric: &Fabric, to: &BufferMut<'_>, position: usize, len: usize) {
        if !fabric.features().has(Port::SPECIAL_MEMORY) {
            return to.unpack(position, *self.bytes(fabric, len));
        }
        _ = in_stages(len, |done, stage| {
            // SAFETY: the stage is writable, and is on the stack.
            unsafe { fabric.copy_out(self.offset + done, stage.as_mut_ptr(), stage.len()) };
            to.unpack(position + done, *stage);
            Ok(())
        });
    }
}
