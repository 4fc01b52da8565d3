//! Counts sleeping ranks, so that a rank spins only if the ranks that are awake have a CPU each.
//!
//! The count only steers waiting: a wrong one costs time and nothing else.

use std::sync::atomic::Ordering::Relaxed;

use crate::region::{ControlBlock, Memory};

#[derive(Clone, Copy)]
pub(crate) struct CpuLoad {
    pub cpus: usize,
}

impl CpuLoad {
    /// Whether the ranks that are awake outnumber the CPUs.
    #[inline]
    pub fn is_overloaded(self, memory: &Memory) -> bool {
        let idle = memory.idle_ranks().load(Relaxed) as usize;
        memory.layout().ranks().wrapping_sub(idle) > self.cpus
    }

    /// `rank` is about to sleep.
    pub fn note_asleep(self, memory: &Memory, rank: usize) {
        if ControlBlock::of(memory, rank).idle().swap(1, Relaxed) == 0 {
            memory.idle_ranks().fetch_add(1, Relaxed);
        }
    }

    /// `rank` needs a CPU again. The rank that wakes it records that, since it may not run at once.
    pub fn note_awake(self, memory: &Memory, rank: usize) {
        if ControlBlock::of(memory, rank).idle().swap(0, Relaxed) != 0 {
            memory.idle_ranks().fetch_sub(1, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sleeping_ranks_need_no_cpu() {
        let memory = Memory::create(4, &ht_core::Settings::SMALL).unwrap();
        let load = CpuLoad { cpus: 2 };
        load.note_asleep(&memory, 3);
        load.note_asleep(&memory, 3);
        assert!(load.is_overloaded(&memory));
        load.note_asleep(&memory, 0);
        load.note_awake(&memory, 1);
        assert!(!load.is_overloaded(&memory));
        load.note_awake(&memory, 3);
        assert!(load.is_overloaded(&memory));
    }
}
