//! A rank's life in its job.

use ht_core::internal::Boxed;

use crate::comm::Communicator;
use crate::engine::Engine;
use crate::os::is_panicking;

/// Dropping it finalizes the rank, unless the thread is panicking.
pub(super) struct Rank {
    pub world: Communicator,
    /// Until the program takes it.
    #[cfg(feature = "dynamic-processes")]
    pub parent: crate::os::Mutex<Option<Communicator>>,
    pub engine: Boxed<Engine>,
}

impl Drop for Rank {
    fn drop(&mut self) {
        self.engine.yield_to_first_failure();
        if !is_panicking() {
            let _ = crate::ops::finalize(&self.engine, None);
        }
    }
}
