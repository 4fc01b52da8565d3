//! Wakes a scope's worker, whether it sleeps in the engine or outside it.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};
use std::time::Duration;

use ht_mpi::internal::raw::Engine;

/// OpenCL may call back after the scope has ended, so this outlives it.
#[derive(Default)]
pub struct Bell {
    state: Mutex<State>,
    outside: Condvar,
}

#[derive(Default)]
struct State {
    is_rung: bool,
    woken: Vec<u64>,
    /// Set while the worker waits in it.
    engine: Option<SharedEngine>,
}

struct SharedEngine(*const Engine);

// SAFETY: a bridge's engine allows threads.
unsafe impl Send for SharedEngine {}

/// None of this crate's locks guards something that a panic could leave half done.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Bell {
    /// Has the worker look at its inbox, and at `task`.
    pub fn ring(&self, task: Option<u64>) {
        let mut state = lock(&self.state);
        state.is_rung = true;
        state.woken.extend(task);
        match state.engine {
            // SAFETY: the worker takes the pointer back, under this lock, while it has the engine.
            Some(SharedEngine(engine)) => unsafe { (*engine).wake() },
            None => self.outside.notify_one(),
        }
    }

    pub fn waker(self: &Arc<Self>, task: u64) -> Waker {
        struct Pull(Arc<Bell>, u64);

        impl Wake for Pull {
            fn wake(self: Arc<Self>) {
                self.0.ring(Some(self.1));
            }
        }

        Arc::new(Pull(self.clone(), task)).into()
    }

    /// Silences it, and gives the tasks that it rang for.
    pub fn take(&self) -> Vec<u64> {
        let mut state = lock(&self.state);
        state.is_rung = false;
        std::mem::take(&mut state.woken)
    }

    /// Sleeps until it rings. False if `timeout` passed first.
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        let (state, is_silent) = (lock(&self.state), |state: &mut State| !state.is_rung);
        match timeout {
            Some(timeout) => drop(self.outside.wait_timeout_while(state, timeout, is_silent)),
            None => drop(self.outside.wait_while(state, is_silent)),
        }
        lock(&self.state).is_rung
    }

    /// Makes progress until it rings, or `done` holds. The engine must allow threads.
    pub fn wait_in(&self, engine: &Engine, mut done: impl FnMut() -> bool) -> ht_mpi::Result<()> {
        struct Inside<'a>(&'a Bell);

        impl Drop for Inside<'_> {
            fn drop(&mut self) {
                lock(&self.0.state).engine = None;
            }
        }

        assert!(engine.is_threaded());
        let _inside = Inside(self);
        lock(&self.state).engine = Some(SharedEngine(engine));
        engine.wait_until(|| (done() || lock(&self.state).is_rung).then_some(()))
    }
}
