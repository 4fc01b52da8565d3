//! Leaving the job, and coming back for a session.

mod scope;

use super::Engine;
use crate::Result;

impl Engine {
    /// Finishes the operations that were let go of, and leaves the job. It does not wait for
    /// the other ranks: what this one sent stays in the region. A binding that detaches receives
    /// [finishes](Self::finish_receives) them first.
    pub fn finalize(&self) -> Result<()> {
        if self.with(|state| core::mem::replace(&mut state.finalized, true)) {
            return Ok(());
        }
        let _call = self.enter("MPI_Finalize");
        if let Some(observer) = self.observer() {
            observer.finalizing(self)?;
        }
        self.wait_until(|| {
            self.with(|state| state.messenger.is_idle() && !state.tasks.has_detached())
                .then_some(())
        })?;
        #[cfg(feature = "host")]
        self.close_scopes(ht_core::internal::Scopes::ALL);
        self.with(|state| state.messenger.finalize());
        if let Some(observer) = self.observer() {
            observer.finalized(self);
        }
        Ok(())
    }

    /// Joins the job again after [`finalize`](Self::finalize).
    pub fn resume(&self) -> Result<()> {
        self.status.resume();
        self.with(|state| {
            state.finalized = false;
            Ok(state.messenger.resume()?)
        })
    }
}
