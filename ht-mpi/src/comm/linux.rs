//! What a communicator holds for collectives between Linux ranks. `linux/absent.rs` is for boards.

use core::any::Any;
use core::sync::atomic::AtomicU32;
use std::sync::Arc;

use spin::Once;

#[derive(Default)]
pub struct Linux {
    blocking_started: AtomicU32,
    /// Its slots in the region, whose type is `shm`'s.
    pub slots: Once<Arc<dyn Any + Send + Sync>>,
    /// The calls that would have used slots, had it claimed any.
    pub calls_without_slots: AtomicU32,
}

impl Linux {
    /// The number of the blocking collective that starts now, whichever channel it takes.
    #[inline]
    pub fn next_blocking_tag(&self) -> u32 {
        super::communicator::count(&self.blocking_started)
    }
}
