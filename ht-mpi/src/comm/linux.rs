//! What a communicator holds for collectives between Linux ranks. `linux/absent.rs` is for boards.

use core::sync::atomic::AtomicU32;
use std::sync::Arc;

use spin::Once;

use super::Placement;
use super::lane::{Lane, TaskLane};

#[derive(Default)]
pub struct Linux {
    blocking_started: AtomicU32,
    pub blocking: Lane,
    nonblocking: Once<Arc<TaskLane>>,
    pub(super) placement: Once<Placement>,
}

impl Linux {
    /// The number of the blocking collective that starts now, whichever channel it takes.
    #[inline]
    pub fn next_blocking_tag(&self) -> u32 {
        super::communicator::count(&self.blocking_started)
    }

    #[inline]
    pub fn nonblocking(&self) -> &Arc<TaskLane> {
        self.nonblocking.call_once(Arc::default)
    }
}
