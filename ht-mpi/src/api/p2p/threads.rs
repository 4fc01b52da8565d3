//! One rank used by several threads.

use core::ops::Deref;

use crate::Comm;

/// A communicator that threads can share; see [`Comm::share`].
#[derive(Clone, Debug)]
pub struct SharedComm<'m>(Comm<'m>);

// SAFETY: the engine's entry lock was made real before this existed, and stays so.
unsafe impl Send for SharedComm<'_> {}
// SAFETY: as above.
unsafe impl Sync for SharedComm<'_> {}

impl<'m> Comm<'m> {
    /// A handle for other threads, like `MPI_THREAD_MULTIPLE`. From now on every call of this
    /// rank takes a lock.
    pub fn share(&self) -> SharedComm<'m> {
        self.engine().allow_threads();
        SharedComm(self.clone())
    }
}

impl<'m> Deref for SharedComm<'m> {
    type Target = Comm<'m>;

    fn deref(&self) -> &Comm<'m> {
        &self.0
    }
}
