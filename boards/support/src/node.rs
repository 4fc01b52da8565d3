//! One core of a chip as a [`Platform`].

use core::marker::PhantomData;
use core::task::Waker;
use core::time::Duration;

use ht_core::{Backoff, CopyError, Features, Layout, Pause, Platform, Reach, Region};

use crate::{Chip, FOREVER, Job};

/// How late a message from off the chip may be noticed after a long idle time.
const LONGEST_POLL: Duration = Duration::from_millis(10);
const POLLS_BEFORE_SLEEP: u32 = 16;

/// The calling core's view of a job.
pub struct Node<C> {
    job: Job,
    rank: usize,
    layout: Layout,
    backoff: Backoff,
    chip: PhantomData<C>,
}

impl<C: Chip> Node<C> {
    /// # Safety
    ///
    /// No other platform has this core's rank in the job's region.
    pub unsafe fn new(job: Job, layout: Layout) -> Self {
        Self {
            job,
            rank: job.first + C::core(),
            layout,
            backoff: Backoff::new(LONGEST_POLL),
            chip: PhantomData,
        }
    }
}

// SAFETY: the rank, layout and region never change. `Chip` promises that the cores are coherent and
// have one address space.
unsafe impl<C: Chip> Platform for Node<C> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn region(&self) -> Region<'_> {
        self.job.region
    }

    fn features(&self) -> Features {
        if cfg!(target_has_atomic = "32") && self.job.is_on_chip() {
            Features::SHARED_ATOMICS
        } else {
            Features::BASE
        }
    }

    fn now(&self) -> Duration {
        Duration::from_micros(C::micros())
    }

    fn ring(&self, peer: usize) {
        if let Some(core) = self.job.core_of(peer) {
            C::ring(core);
        }
    }

    fn arm(&self) -> u32 {
        C::arm()
    }

    /// The doorbell stays rung until a sleep has heard it, so that needs no ticket.
    fn sleep(&self, _ticket: u32, deadline: Option<Duration>) {
        let mut micros = if self.job.is_on_chip() {
            FOREVER
        } else {
            self.backoff.next_micros()
        };
        if let Some(deadline) = deadline {
            let left = deadline.saturating_sub(self.now()).as_micros();
            micros = left.min(micros.min(FOREVER - 1).into()) as u32;
        }
        C::sleep(micros);
    }

    fn pause(&self, polls: u32) -> Pause {
        if polls == 0 {
            self.backoff.reset();
        }
        if polls < POLLS_BEFORE_SLEEP {
            Pause::Poll
        } else {
            Pause::Sleep
        }
    }

    fn wake_on_ring(&self, ticket: u32, waker: &Waker, deadline: Option<Duration>) {
        C::wake_on_ring(ticket, waker, deadline.is_some() || !self.job.is_on_chip());
    }

    fn abort(&self, code: i32) -> ! {
        C::abort(code)
    }

    fn reach(&self, peer: usize) -> Reach {
        if self.job.direct && self.job.core_of(peer).is_some() {
            Reach::ReadWrite
        } else {
            Reach::None
        }
    }

    unsafe fn read_peer(
        &self,
        peer: usize,
        from: u64,
        to: *mut u8,
        length: usize,
    ) -> Result<(), CopyError> {
        self.job.core_of(peer).ok_or(CopyError::Denied)?;
        // SAFETY: the peer shares this address space, and keeps its range lent until it is told.
        // One range is being written, so nothing else has it, and they do not overlap.
        unsafe { to.copy_from_nonoverlapping(from as usize as *const u8, length) };
        Ok(())
    }

    unsafe fn write_peer(
        &self,
        peer: usize,
        from: *const u8,
        to: u64,
        length: usize,
    ) -> Result<(), CopyError> {
        self.job.core_of(peer).ok_or(CopyError::Denied)?;
        // SAFETY: as in `read_peer`.
        unsafe { from.copy_to_nonoverlapping(to as usize as *mut u8, length) };
        Ok(())
    }
}
