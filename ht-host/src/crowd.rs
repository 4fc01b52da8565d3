//! Counts the ranks of a crowded job that sleep, so that the rest can spin once they fit.
//!
//! The count only steers waiting: a wrong one costs time and nothing else.

use std::sync::atomic::Ordering::Relaxed;

use crate::desk::Desk;
use crate::memory::Memory;

#[derive(Clone, Copy)]
pub(crate) struct Crowd {
    pub cpus: usize,
}

impl Crowd {
    /// Whether the ranks that are not resting outnumber the CPUs.
    #[inline]
    pub fn is_dense(self, memory: &Memory) -> bool {
        let resting = Desk::of(memory, 0).resting_ranks().load(Relaxed) as usize;
        memory.layout().ranks().wrapping_sub(resting) > self.cpus
    }

    /// `rank` is about to sleep.
    pub fn rest(self, memory: &Memory, rank: usize) {
        if Desk::of(memory, rank).resting().swap(1, Relaxed) == 0 {
            Desk::of(memory, 0).resting_ranks().fetch_add(1, Relaxed);
        }
    }

    /// `rank` needs a CPU again. Whoever rings it says so, since it may wait for the ringer's.
    pub fn rouse(self, memory: &Memory, rank: usize) {
        if Desk::of(memory, rank).resting().swap(0, Relaxed) != 0 {
            Desk::of(memory, 0).resting_ranks().fetch_sub(1, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_thins_as_its_ranks_rest() {
        let memory = Memory::create(4, &ht_core::Settings::SMALL).unwrap();
        let crowd = Crowd { cpus: 2 };
        crowd.rest(&memory, 3);
        crowd.rest(&memory, 3);
        assert!(crowd.is_dense(&memory));
        crowd.rest(&memory, 0);
        crowd.rouse(&memory, 1);
        assert!(!crowd.is_dense(&memory));
        crowd.rouse(&memory, 3);
        assert!(crowd.is_dense(&memory));
    }
}
