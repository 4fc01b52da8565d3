//! Keeps a safe program's conflicting accesses from being a data race.
//!
//! An epoch may allow two ranks at the same bytes. From another process that only mixes them, but
//! threads of one process have to take turns, and so do the cores of a chip, which may run one
//! program. Threads take a turn for an operation. Cores take one for each copy, since they answer
//! requests only between their own operations.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use super::{Fabric, State, Window};
use crate::Result;
use crate::engine::Engine;

impl State {
    /// To be held around a copy to or from a member's memory.
    #[inline(always)]
    pub(super) fn core_turn(&self, fabric: &Fabric) -> Option<impl Sized + use<>> {
        (!self.is_hosted()).then(|| fabric.lock_window_memory())
    }
}

impl Window {
    /// Runs `access`, an operation at `rank`, while no other rank of this process is in one.
    #[inline(always)]
    pub(crate) fn apart<T>(
        &self,
        _engine: &Engine,
        _rank: usize,
        access: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        #[cfg(feature = "host")]
        let _turn = (_engine
            .fabric()
            .features()
            .has(ht_core::Features::ONE_PROCESS))
        .then(|| self.take_turn(_engine, _rank))
        .transpose()?;
        let outcome = access();
        // What was read must stay a copy, and never be read again from the window.
        compiler_fence(SeqCst);
        outcome
    }

    /// As [`apart`](Self::apart) for a put or get, which this rank's server might cross too.
    #[inline(always)]
    pub(crate) fn copy_apart(
        &self,
        engine: &Engine,
        rank: usize,
        copy: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        #[cfg(feature = "host")]
        if self.0.serves && rank == self.0.rank && !self.0.me().memory.is_null() {
            self.await_target(engine, rank)?;
            return self.apart(engine, rank, || {
                let _served = self.0.lock_ranges(engine.fabric());
                copy()
            });
        }
        self.apart(engine, rank, copy)
    }

    /// With this rank's own lock held, waits for the answer to a request that was withdrawn too late.
    #[inline(always)]
    pub(crate) fn await_own_server(&self, _engine: &Engine) {
        #[cfg(feature = "host")]
        if self.0.serves {
            drop(self.0.lock_ranges(_engine.fabric()));
        }
    }
}

#[cfg(feature = "host")]
impl Window {
    /// The one wait of an operation that depends on another rank's program. No lock may span it.
    fn await_target(&self, engine: &Engine, rank: usize) -> Result<()> {
        let access = |target: &super::Member| target.access.load(SeqCst);
        match self.0.members.get(rank).map(access) {
            Some(super::Access::REQUESTED) => self.0.await_post(engine, rank),
            _ => Ok(()),
        }
    }

    #[cold]
    fn take_turn(&self, engine: &Engine, rank: usize) -> Result<impl Sized + use<>> {
        static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
        // Poison does not matter to a lock that guards no value.
        self.await_target(engine, rank).map(|()| TURN.lock())
    }
}
