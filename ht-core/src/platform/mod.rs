//! What HT needs from the machine that it runs on.

mod network;
mod pager;

use core::{task::Waker, time::Duration};

pub use network::{Bulk, Network};
pub use pager::{CHUNK, Pager};

use crate::{Layout, Region};

/// One rank's view of its machine: the region, a doorbell, a way to wait and a clock.
///
/// A board implements the first eight methods. The rest have defaults that suit coherent memory
/// and peers that share nothing but the region.
///
/// # Safety
/// - [`rank`](Self::rank), [`layout`](Self::layout), [`region`](Self::region) and
///   [`features`](Self::features) give the same answer on every call, and the region stays
///   where it is until the platform is dropped, even if the platform is moved.
/// - The features are true of the hardware, and no two live platforms have one rank of a region.
/// - The copies touch only the ranges that they are given.
/// - If a method unwinds, the rank is not used again: an operation may still have a buffer.
/// - Once [`stop_service`](Self::stop_service) has returned, the service is not used again.
#[allow(unused_variables, reason = "the defaults ignore their arguments")]
pub unsafe trait Platform {
    /// This rank's number.
    fn rank(&self) -> usize;

    /// How the region is laid out; the same on all ranks.
    fn layout(&self) -> &Layout;

    /// The memory that all ranks share. In a Linux job it ends before the window memory, which
    /// [`Fabric::put`](crate::Fabric::put) and [`get`](crate::Fabric::get) map as they need it.
    fn region(&self) -> Region<'_>;

    /// What the hardware offers.
    fn features(&self) -> Features;

    /// The time since some fixed moment.
    fn now(&self) -> Duration;

    /// Wakes `peer`, which may be this rank. It is called only for a peer that says it sleeps,
    /// but perhaps many times for one sleep.
    fn ring(&self, peer: usize);

    /// Starts to listen for the doorbell, and returns a ticket for [`sleep`](Self::sleep).
    fn arm(&self) -> u32;

    /// Sleeps until the doorbell rings or [`now`](Self::now) reaches `deadline`. Returns at once
    /// if it rang since the [`arm`](Self::arm) that gave `ticket`. It may return early, and must
    /// do so now and then if some peer cannot ring.
    fn sleep(&self, ticket: u32, deadline: Option<Duration>);

    /// False leaves all but the base protocol unlinked. The region must then not be a zeroed one.
    #[doc(hidden)]
    #[inline(always)]
    fn has_capabilities() -> bool
    where
        Self: Sized,
    {
        true
    }

    /// Spins or yields after a poll that found nothing; `polls` counts those in a row from 0.
    fn pause(&self, polls: u32) -> Pause {
        core::hint::spin_loop();
        match polls {
            0..16 => Pause::Poll,
            _ => Pause::Sleep,
        }
    }

    /// Arranges for `waker` to be woken once, under the same conditions in which [`sleep`](Self::sleep) returns.
    /// It is enough to keep the latest waker: `ht-mpi` gives one that wakes all its tasks.
    /// The default wakes it at once, so that the executor polls.
    fn wake_on_ring(&self, ticket: u32, waker: &Waker, deadline: Option<Duration>) {
        waker.wake_by_ref();
    }

    /// Ends the whole job if that is possible, or else this rank.
    fn abort(&self, code: i32) -> ! {
        panic!("the job was aborted")
    }

    /// Called when this rank has left the job in good order.
    fn finalized(&self) {}

    /// Starts a thread that calls `serve` after each [`ring_service`](Self::ring_service), and
    /// again soon if it returns true. `serve` answers peers' requests for this rank's window
    /// memory, and never waits for them. Returns false if that thread cannot start.
    ///
    /// By default there is no such thread, and requests wait until this rank polls.
    fn start_service(&self, serve: &'static (dyn Fn() -> bool + Sync)) -> bool {
        true
    }

    /// Ends what [`start_service`](Self::start_service) began.
    fn stop_service(&self) {}

    /// Wakes the service of `peer`, which may be this rank.
    fn ring_service(&self, peer: usize) {}

    /// With [`Features::NON_COHERENT`]: writes the cache lines of this range back to memory.
    fn clean(&self, start: *const u8, length: usize) {}

    /// With [`Features::NON_COHERENT`]: drops the cache lines of this range. HT never has
    /// unwritten changes in them.
    fn invalidate(&self, start: *const u8, length: usize) {}

    /// With [`Features::SLEEPER_FENCES`]: acts as a full fence on every rank.
    fn fence_all_ranks(&self) {}

    /// How far this rank can reach into the private memory of `peer`. Called for each large
    /// message, so the answer should be remembered.
    fn reach(&self, peer: usize) -> Reach {
        Reach::None
    }

    /// Copies `length` bytes from address `from` of `peer`.
    ///
    /// # Safety
    /// `to` is valid for the write, and `peer` keeps its range until told that the copy is over.
    unsafe fn read_peer(
        &self,
        peer: usize,
        from: u64,
        to: *mut u8,
        length: usize,
    ) -> Result<(), CopyError> {
        Err(CopyError::Denied)
    }

    /// Copies `length` bytes to address `to` of `peer`.
    ///
    /// # Safety
    /// `from` is valid for the read, and `peer` has lent its range until told that the copy is over.
    unsafe fn write_peer(
        &self,
        peer: usize,
        from: *const u8,
        to: u64,
        length: usize,
    ) -> Result<(), CopyError> {
        Err(CopyError::Denied)
    }

    /// The window memory, if the region ends where that begins.
    #[doc(hidden)]
    #[cfg(not(target_os = "none"))]
    fn pager(&self) -> Option<&dyn Pager> {
        None
    }

    /// The links to other machines, with [`Features::NETWORK`].
    #[doc(hidden)]
    #[cfg(not(target_os = "none"))]
    fn network(&self) -> Option<&dyn Network> {
        None
    }

    /// Backs a range of the region with memory, so that using it cannot fault. False if it cannot.
    fn commit(&self, offset: usize, length: usize) -> bool {
        true
    }

    /// Called when a range of the region is freed. The pages wholly inside it may be discarded.
    fn release(&self, offset: usize, length: usize) {}
}

/// What a waiting rank should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pause {
    /// Poll again.
    Poll,
    /// Sleep until the doorbell rings.
    Sleep,
}

/// Access to a peer's private memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reach {
    /// Everything goes through the region.
    None,
    /// [`Platform::read_peer`] works.
    Read,
    /// [`Platform::write_peer`] works too.
    ReadWrite,
}

/// Why a copy to or from a peer failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CopyError {
    /// The platform does not allow it, or the peer is gone.
    Denied,
    /// One of the two ranges is not mapped.
    Fault,
}

/// Properties of a platform, combined with [`with`](Self::with).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Features(pub(crate) u32);

impl Features {
    /// Coherent memory with 32-bit loads, stores and fences.
    pub const BASE: Self = Self(0);
    /// This rank's read-modify-write instructions on the region are atomic against those of
    /// every other rank that has this feature.
    pub const SHARED_ATOMICS: Self = Self(1);
    /// The region is cached without coherence: it needs [`Platform::clean`] and
    /// [`Platform::invalidate`]. Cache lines are 64 bytes or fewer.
    pub const NON_COHERENT: Self = Self(1 << 1);
    /// The region faults on unaligned access, as device mappings on Arm do.
    pub const ALIGNED_ONLY: Self = Self(1 << 2);
    /// Every rank calls [`Platform::fence_all_ranks`] before it sleeps, so this one needs no
    /// fence before it looks whether a peer sleeps.
    pub const SLEEPER_FENCES: Self = Self(1 << 3);
    /// No rank ever sleeps, so none has to be woken. Only for a zeroed region.
    #[doc(hidden)]
    pub const NOBODY_SLEEPS: Self = Self(1 << 28);
    /// The ranks are threads of one process. Only for a zeroed region too.
    #[doc(hidden)]
    pub const ONE_PROCESS: Self = Self(1 << 29);

    /// Both sets of features.
    #[must_use]
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// These features, less those of `other`.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether any of `other` is present.
    #[inline]
    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}
