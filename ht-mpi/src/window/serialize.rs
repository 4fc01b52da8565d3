//! Keeps the conflicting accesses of a safe program's threads from being a data race.
//!
//! An epoch may allow two ranks at the same bytes. From another process that only mixes them, but
//! ranks that are threads of one process have to take turns, and so does the thread that serves.

use core::sync::atomic::Ordering::SeqCst;
use std::sync::Mutex;

use ht_core::Features;

use super::{Access, Member, Window};
use crate::Result;
use crate::engine::Engine;

impl Window {
    /// To be held for an operation at `rank`, so that no other rank of this process is in one.
    #[inline(always)]
    pub(crate) fn take_turn(&self, engine: &Engine, rank: usize) -> Result<impl Sized + use<>> {
        static TURN: Mutex<()> = Mutex::new(());
        if !engine.fabric().features().has(Features::ONE_PROCESS) {
            return Ok(None);
        }
        core::hint::cold_path();
        // Poison does not matter to a lock that guards no value.
        self.await_target(engine, rank).map(|()| Some(TURN.lock()))
    }

    /// To be held for a copy at `rank`, in case that is this rank and it is serving a request.
    #[inline(always)]
    pub(crate) fn exclude_own_server(&self, engine: &Engine, rank: usize) -> Result<impl Sized> {
        let state = &**self.0;
        if !(state.serves && rank == state.rank && state.me().segment.bytes().is_some()) {
            return Ok(None);
        }
        (self.await_target(engine, rank)).map(|()| Some(state.lock_ranges(engine.fabric())))
    }

    /// The one wait of an operation that depends on another rank's program. No lock may span it.
    fn await_target(&self, engine: &Engine, rank: usize) -> Result<()> {
        let access = |target: &Member| target.access.load(SeqCst);
        match self.0.members.get(rank).map(access) {
            Some(Access::REQUESTED) => self.0.await_post(engine, rank),
            _ => Ok(()),
        }
    }
}
