//! The thread that sleeps on the doorbell for tasks, which cannot.

use std::panic::catch_unwind;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;

use super::sleep::Sleeper;
use crate::os::now;
use crate::os::thread::Worker;

pub(crate) struct Wakers {
    shared: Arc<Shared>,
    thread: Option<Worker>,
}

struct Shared {
    sleeper: Sleeper,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<(u32, Waker)>,
    /// When all are woken. It is kept until it has passed, so that a task which asks for the same
    /// deadline again does not have to disturb the thread.
    alarm: Option<Duration>,
    stopped: bool,
}

impl Wakers {
    pub fn start(sleeper: Sleeper) -> Self {
        let shared = Arc::new(Shared {
            sleeper,
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        let served = Arc::clone(&shared);
        let thread = Worker::start("ht-waker", move || served.serve()).ok();
        Self { shared, thread }
    }

    pub fn add(&self, ticket: u32, waker: &Waker, deadline: Option<Duration>) {
        if self.thread.is_none() {
            return waker.wake_by_ref();
        }
        // A waker is the program's code, so none is cloned, woken or dropped under the lock.
        let waker = waker.clone();
        let mut state = self.shared.lock();
        let doorbell = self.shared.sleeper.control().doorbell();
        if doorbell.ticket() != Some(ticket) {
            drop(state);
            return waker.wake();
        }
        let known = (state.waiting.iter()).position(|(_, known)| known.will_wake(&waker));
        let replaced = known.map(|place| state.waiting.remove(place));
        state.waiting.push((ticket, waker));
        if deadline.is_some_and(|deadline| state.alarm.is_none_or(|alarm| deadline < alarm)) {
            state.alarm = deadline;
            doorbell.ring();
        }
        self.shared.changed.notify_one();
        drop((state, replaced));
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        loop {
            let idle = |state: &mut State| state.waiting.is_empty() && !state.stopped;
            let woken = self.changed.wait_while(self.lock(), idle);
            let state = woken.unwrap_or_else(PoisonError::into_inner);
            if state.stopped {
                return;
            }
            // The first ticket is the oldest, so it is void if any is.
            let (ticket, alarm) = (state.waiting[0].0, state.alarm);
            drop(state);
            self.sleeper.sleep(ticket, alarm);

            let mut state = self.lock();
            state.alarm.take_if(|alarm| *alarm <= now());
            let due = std::mem::take(&mut state.waiting);
            drop(state);
            for (_, waker) in due {
                // The panic has been reported, and the other tasks still need this thread.
                catch_unwind(|| waker.wake()).ok();
            }
        }
    }
}

impl Drop for Wakers {
    fn drop(&mut self) {
        self.shared.lock().stopped = true;
        self.shared.changed.notify_one();
        self.shared.sleeper.control().doorbell().ring();
    }
}
