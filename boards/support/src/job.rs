//! A chip's place in a job.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use ht_core::{Contents, Layout, Region, Settings, Store};
use ht_mpi::{Mpi, Result};

use crate::{Chip, Node};

/// Which ranks run on this chip, and where the region is.
#[derive(Clone, Copy)]
pub struct Job {
    /// The ranks in the whole job.
    pub ranks: usize,
    /// The rank of core 0. The other cores follow it.
    pub first: usize,
    /// How many of this chip's cores take part.
    pub cores: usize,
    /// The memory that all ranks share.
    pub region: Region<'static>,
    /// How long start-up waits for the other ranks, in seconds.
    pub start_timeout: u32,
    /// Whether the chip's cores copy straight from each other's buffers.
    pub direct: bool,
}

impl Job {
    /// A job of this chip's first `cores` cores, and nothing else.
    pub const fn on_chip(cores: usize, region: Region<'static>) -> Self {
        Self {
            ranks: cores,
            first: 0,
            cores,
            region,
            start_timeout: Settings::SMALL.start_timeout,
            direct: true,
        }
    }

    /// Makes the calling core a rank, and waits for the others. The settings are those of
    /// [`Settings::fitting`].
    ///
    /// # Safety
    ///
    /// Only the job's ranks write the region, and each joins once. The chip's cores all give the same
    /// job, and the calling core is one of them.
    pub unsafe fn join<C: Chip>(self, store: Store) -> Result<Mpi> {
        let (settings, layout) = self.shape()?;
        // SAFETY: the caller's promise.
        unsafe { Mpi::new(Node::<C>::new(self, layout), &settings, store) }
    }

    /// [`join`](Self::join) under an executor.
    ///
    /// # Safety
    ///
    /// As for `join`.
    pub async unsafe fn join_async<C: Chip>(self, store: Store) -> Result<Mpi> {
        let (settings, layout) = self.shape()?;
        // SAFETY: the caller's promise.
        unsafe { Mpi::new_async(Node::<C>::new(self, layout), &settings, store) }.await
    }

    #[inline(always)]
    fn shape(&self) -> Result<(Settings, Layout)> {
        let mut settings = Settings::fitting(self.ranks, self.region.size())?;
        settings.start_timeout = self.start_timeout;
        let layout = Layout::new(self.ranks, &settings, Contents::Unknown)?;
        Ok((settings, layout))
    }

    /// The core that `rank` runs on, if it is on this chip.
    pub(crate) fn core_of(&self, rank: usize) -> Option<usize> {
        rank.checked_sub(self.first)
            .filter(|&core| core < self.cores)
    }

    pub(crate) fn is_on_chip(&self) -> bool {
        self.cores == self.ranks
    }
}

/// A region in the chip's own RAM, for a `static`.
#[repr(C, align(64))]
pub struct RegionMemory<const SIZE: usize>(UnsafeCell<MaybeUninit<[u8; SIZE]>>);

// SAFETY: the bytes are reached only through `Region`, which is made for sharing.
unsafe impl<const SIZE: usize> Sync for RegionMemory<SIZE> {}

impl<const SIZE: usize> RegionMemory<SIZE> {
    /// Its contents do not matter.
    pub const fn new() -> Self {
        Self(UnsafeCell::new(MaybeUninit::uninit()))
    }

    /// Its first `bytes` bytes, or all of it if it is shorter.
    pub fn region(&'static self, bytes: usize) -> Region<'static> {
        // SAFETY: the memory is aligned, lives for ever, and no reference to it is handed out.
        unsafe { Region::new(NonNull::from(&self.0).cast(), bytes.min(SIZE)) }
    }
}

impl<const SIZE: usize> Default for RegionMemory<SIZE> {
    fn default() -> Self {
        Self::new()
    }
}
