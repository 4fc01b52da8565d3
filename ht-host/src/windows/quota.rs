//! The machine's memory behind the window memory.
//!
//! A memfd has no quota, so touching more pages than the machine has triggers its out-of-memory
//! killer. The ranks therefore count what they have allocated, and refuse what could not all be
//! touched.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::retry_on_intr;

use crate::os::{cgroup, procfs};
use crate::region::Memory;

/// How much a rank allocates between two checks of the free memory, and how much stays free.
const STEP: usize = 16 << 20;

/// One rank's part in the count.
#[derive(Debug, Default)]
pub(super) struct Quota {
    since_last_check: usize,
}

impl Quota {
    /// Counts `length` more bytes, unless the job's untouched pages would then not fit.
    pub fn reserve(&mut self, memory: &Memory, length: usize) -> bool {
        // Adding first keeps two ranks from both counting on the same free memory.
        let before = memory.allocated().fetch_add(length as u64, Relaxed);
        if self.since_last_check + length < STEP {
            self.since_last_check += length;
            return true;
        }
        // The free memory is read first, so that pages touched meanwhile do not count twice.
        let free = free_memory();
        let untouched = (before.saturating_sub(resident(memory))).saturating_add(length as u64);
        let fits = free.is_none_or(|free| untouched <= free.saturating_sub(STEP as u64));
        match fits {
            true => self.since_last_check = 0,
            false => self.release(memory, length),
        }
        fits
    }

    /// Takes `length` bytes out of the count.
    pub fn release(&self, memory: &Memory, length: usize) {
        memory.allocated().fetch_sub(length as u64, Relaxed);
    }
}

/// Zeroes a range, and frees its whole pages. False if that failed.
pub(super) fn punch(memory: &Memory, range: Range<usize>) -> bool {
    let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    retry_on_intr(|| fallocate(memory, flags, range.start as u64, range.len() as u64)).is_ok()
}

/// The bytes of the file that have been touched.
pub(super) fn resident(memory: &Memory) -> u64 {
    rustix::fs::fstat(memory).map_or(0, |status| status.st_blocks as u64 * 512)
}

pub(super) fn free_memory() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let bytes = |name| {
        let kibibytes = procfs::field(&text, name)?.strip_suffix(" kB")?;
        Some(kibibytes.parse::<u64>().ok()? << 10)
    };
    let machine = bytes("MemAvailable").map(|free| free + bytes("SwapFree").unwrap_or(0));
    machine.into_iter().chain(cgroup::memory_headroom()).min()
}
