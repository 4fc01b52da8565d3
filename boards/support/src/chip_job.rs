//! The safe way to start a rank.

use core::marker::PhantomData;

use ht_core::Store;
use ht_mpi::{Error, ErrorClass, Mpi, Result};
use portable_atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Chip, Job, RegionMemory};

/// A job of the first `RANKS` cores of the chip `C`, with a region of `BYTES`, for a `static`.
/// A core's rank is its number.
pub struct ChipJob<C, const RANKS: usize, const BYTES: usize> {
    memory: RegionMemory<BYTES>,
    has_joined: [AtomicBool; RANKS],
    chip: PhantomData<C>,
}

impl<C: Chip, const RANKS: usize, const BYTES: usize> ChipJob<C, RANKS, BYTES> {
    /// One that no core has joined.
    #[expect(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        const { assert!(RANKS <= C::CORES, "the chip has fewer cores") };
        Self {
            memory: RegionMemory::new(),
            has_joined: [const { AtomicBool::new(false) }; RANKS],
            chip: PhantomData,
        }
    }

    /// Makes the calling core a rank, and waits for the others. Each core can try once.
    /// `store` is usually an [`Arena`](crate::Arena) of this core's own.
    pub fn join(&'static self, store: Store) -> Result<Mpi> {
        let job = self.claim()?;
        // SAFETY: the region is private to this value, which gives out each rank once.
        unsafe { job.join::<C>(store) }
    }

    /// [`join`](Self::join) under an executor.
    pub async fn join_async(&'static self, store: Store) -> Result<Mpi> {
        let job = self.claim()?;
        // SAFETY: as in `join`.
        unsafe { job.join_async::<C>(store) }.await
    }

    fn claim(&'static self) -> Result<Job> {
        let reason = match self.has_joined.get(C::core()) {
            None => "this core is not one of the job's",
            Some(flag) if flag.swap(true, Relaxed) => "this core has already joined the job",
            Some(_) => return Ok(Job::on_chip(RANKS, self.memory.region(BYTES))),
        };
        Err(Error::new(ErrorClass::Other, reason))
    }
}
