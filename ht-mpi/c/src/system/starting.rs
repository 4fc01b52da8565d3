//! An engine that MPI has not finished starting on.

use core::mem::ManuallyDrop;
use core::ops::Deref;

use ht_core::internal::Boxed;
use ht_mpi::internal::raw::Engine;

use super::Optional;

/// While every error is fatal, a start that fails ends the firmware, and need not free the engine.
static DISCARD: Optional<fn(Boxed<Engine>)> = Optional::new(core::mem::forget, drop);

/// For firmware whose errors may return.
#[inline(always)]
pub fn link() {
    DISCARD.link(drop);
}

/// Dropping it discards the engine.
pub struct Starting(Option<ManuallyDrop<Boxed<Engine>>>);

impl Starting {
    #[inline(always)]
    pub fn new(engine: Boxed<Engine>) -> Self {
        Self(Some(ManuallyDrop::new(engine)))
    }

    #[inline(always)]
    pub fn finish(mut self) -> Boxed<Engine> {
        ManuallyDrop::into_inner(self.0.take().expect("only this and `drop` take it"))
    }
}

impl Deref for Starting {
    type Target = Engine;

    #[inline(always)]
    fn deref(&self) -> &Engine {
        self.0.as_ref().expect("it has not finished")
    }
}

impl Drop for Starting {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(engine) = self.0.take() {
            DISCARD.get()(ManuallyDrop::into_inner(engine));
        }
    }
}
