//! Places in control blocks and outboxes, wherever this rank has them mapped.

use core::ops::Add;

use ht_core::Region;

use super::Fabric;

/// A place in window memory. On a board it is only an offset in the region.
#[derive(Clone, Copy)]
pub(super) struct Location {
    /// The block that it lies in if that is mapped by itself, or else the region.
    #[cfg(feature = "host")]
    within: Region<'static>,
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

#[cfg(feature = "host")]
impl Location {
    #[inline(always)]
    pub fn in_region(fabric: &Fabric, offset: usize) -> Self {
        let within = fabric.platform().lasting_region();
        Self { within, offset }
    }

    pub fn start_of(within: Region<'static>) -> Self {
        Self { within, offset: 0 }
    }

    /// The memory that it lies in, given the platform's `region`, and its offset there.
    #[inline(always)]
    pub fn open(self, _region: Region<'_>) -> (Region<'_>, usize) {
        (self.within, self.offset)
    }

    /// As [`Fabric::load`]. Only a coherent platform maps blocks, so upkeep gets region offsets.
    #[inline(always)]
    pub fn load(self, fabric: &Fabric) -> u32 {
        fabric.refresh(self.offset, 4);
        self.within.load(self.offset)
    }

    /// As [`Fabric::store`].
    #[inline(always)]
    pub fn store(self, fabric: &Fabric, value: u32) {
        self.within.store(self.offset, value);
        fabric.publish(self.offset, 4);
    }

    /// Whether it is the region's offset 0, which stands for no block.
    #[inline(always)]
    pub fn is_nowhere(self, fabric: &Fabric) -> bool {
        self.offset == 0 && self.within.pointer(0, 0) == fabric.region().pointer(0, 0)
    }
}

#[cfg(not(feature = "host"))]
impl Location {
    #[inline(always)]
    pub fn in_region(_: &Fabric, offset: usize) -> Self {
        Self { offset }
    }

    #[inline(always)]
    pub fn open(self, region: Region<'_>) -> (Region<'_>, usize) {
        (region, self.offset)
    }

    #[inline(always)]
    pub fn load(self, fabric: &Fabric) -> u32 {
        fabric.load(self.offset)
    }

    #[inline(always)]
    pub fn store(self, fabric: &Fabric, value: u32) {
        fabric.store(self.offset, value);
    }

    #[inline(always)]
    pub fn is_nowhere(self, _: &Fabric) -> bool {
        self.offset == 0
    }
}

impl Location {
    /// A load with no upkeep: of this rank's own word, or of a line that has just been refreshed.
    #[inline(always)]
    pub fn peek(self, fabric: &Fabric) -> u32 {
        let (region, offset) = self.open(fabric.region());
        region.load(offset)
    }
}
