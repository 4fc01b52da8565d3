//! Operations of several steps, such as non-blocking collectives, that run inside progress.

#[cfg_attr(not(feature = "std"), path = "tasks/no_panics.rs")]
mod panics;

use core::mem::ManuallyDrop;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use ht_core::internal::{Boxed, List, Store, unsize};

use super::request::NOT_ENDED;
use super::{Engine, Received, RequestId, Sweep};
use crate::Result;

type AnyFuture<'a> = dyn Future<Output = Result<()>> + 'a;
type Task = Boxed<AnyFuture<'static>>;

/// A sweep of some tasks stops after so many that do not end.
const FRUITLESS_TURNS: usize = 32;

/// The place of a task that is not polled.
const PARKED: u32 = u32::MAX;

enum Slot {
    Free { next: Option<u32> },
    Running(Running),
    Done(Result<()>),
}

struct Running {
    /// It is out of its slot while a thread polls it. One that outlasts the engine may borrow
    /// memory that is gone, so it is never dropped here.
    future: ManuallyDrop<Option<Task>>,
    /// In [`Tasks::running`], or [`PARKED`].
    place: u32,
    detached: bool,
    /// Its next turn drops it.
    cancelled: bool,
}

pub(super) struct Tasks {
    slots: List<Slot>,
    free: Option<u32>,
    running: List<u32>,
    /// The place in `running` whose turn is next.
    cursor: usize,
    /// The last whose end was asked for in vain.
    awaited: Option<u32>,
    detached: usize,
    /// Set while any runs, so that a program without tasks does not link what polls them.
    pub poll: Option<fn(&Engine, Sweep) -> bool>,
    /// Set once there has been one, likewise.
    calls: Option<&'static Calls>,
    #[cfg_attr(not(feature = "std"), expect(dead_code))]
    panics: panics::Panics,
}

/// What every wait would link, if it did not reach it through a pointer.
pub(super) struct Calls {
    pub has_ended: fn(&mut Tasks, u32) -> bool,
    pub outcome: fn(&Tasks, u32) -> Result<Received>,
    pub release: fn(&mut Tasks, u32),
    pub stop: fn(&Engine, u32),
}

const CALLS: Calls = Calls {
    has_ended: Tasks::has_ended,
    outcome: |tasks, id| (tasks.outcome(id).ok_or(NOT_ENDED)?).map(|()| Received::NOTHING),
    release: Tasks::release,
    stop: Engine::stop_task,
};

// SAFETY: those who spawn promise that the futures may run on any thread that uses the engine.
unsafe impl Send for Tasks {}

impl Tasks {
    pub const fn new(store: Store) -> Self {
        Self {
            slots: List::new(store),
            free: None,
            running: List::new(store),
            cursor: 0,
            awaited: None,
            detached: 0,
            poll: None,
            calls: None,
            panics: panics::Panics::new(),
        }
    }

    /// For a caller that has the id of a task.
    #[inline(always)]
    pub fn calls(&self) -> &'static Calls {
        match super::HAS_FAST_PATHS {
            true => &CALLS,
            false => self.calls.unwrap_or_else(|| no_such_task()),
        }
    }

    pub fn has_detached(&self) -> bool {
        self.detached > 0
    }

    /// Adds a task whose future the caller has in hand.
    fn add(&mut self) -> Result<u32> {
        // Parked tasks keep their room.
        self.running
            .reserve(1 + self.slots.len() - self.running.len())?;
        if self.free.is_none() {
            self.slots.push(Slot::Free { next: None })?;
        }
        let id = self.free.unwrap_or(self.slots.len() as u32 - 1);
        let running = Slot::Running(Running {
            future: ManuallyDrop::new(None),
            place: self.running.len() as u32,
            detached: false,
            cancelled: false,
        });
        if let Slot::Free { next } = core::mem::replace(self.slot(id), running) {
            self.free = next;
        }
        self.running.push(id)?;
        self.poll = Some(Engine::poll_tasks);
        self.calls = Some(&CALLS);
        Ok(id)
    }

    fn slot(&mut self, id: u32) -> &mut Slot {
        (self.slots.get_mut(id as usize)).unwrap_or_else(|| no_such_task())
    }

    fn running(&mut self, id: u32) -> Option<&mut Running> {
        match self.slots.get_mut(id as usize)? {
            Slot::Running(running) => Some(running),
            _ => None,
        }
    }

    fn outcome(&self, id: u32) -> Option<Result<()>> {
        match self.slots.get(id as usize)? {
            Slot::Done(result) => Some(*result),
            _ => None,
        }
    }

    #[inline]
    fn has_ended(&mut self, id: u32) -> bool {
        let has_ended = self.outcome(id).is_some();
        if super::HAS_FAST_PATHS && !has_ended {
            self.awaited = Some(id);
        }
        has_ended
    }

    /// The awaited task, if there are so many that a sweep may not come to it.
    fn take_awaited(&mut self) -> Option<(u32, Task, bool)> {
        let id = (self.awaited.take()).filter(|_| self.running.len() > FRUITLESS_TURNS)?;
        let running = self.running(id)?;
        Some((id, running.future.take()?, running.cancelled))
    }

    /// Has a task end at the next progress, with an error. True once it has ended.
    #[inline]
    fn cancel(&mut self, id: u32) -> bool {
        self.unpark(id);
        let Some(running) = self.running(id) else {
            return true;
        };
        running.cancelled = true;
        self.cursor = running.place as usize;
        false
    }

    /// Frees a task's slot, now or when it ends.
    fn release(&mut self, id: u32) {
        let next = self.free;
        match self.slot(id) {
            Slot::Running(running) => {
                running.detached = true;
                self.detached += 1;
            }
            slot => {
                *slot = Slot::Free { next };
                self.free = Some(id);
            }
        }
    }

    /// The next task in turn: its future, unless a thread has that in hand, and whether it is cancelled.
    fn take_next(&mut self) -> Option<(u32, Option<Task>, bool)> {
        if self.cursor >= self.running.len() {
            self.cursor = 0;
        }
        let id = *self.running.get(self.cursor)?;
        self.cursor += 1;
        let running = self.running(id)?;
        Some((id, running.future.take(), running.cancelled))
    }

    fn stop_polling(&mut self, place: u32) {
        if super::HAS_FAST_PATHS && place == PARKED {
            return;
        }
        self.running.swap_remove(place as usize);
        let moved = self.running.get(place as usize).copied();
        if let Some(moved) = moved.and_then(|id| self.running(id)) {
            moved.place = place;
        }
        if self.running.is_empty() {
            self.poll = None;
        }
    }

    fn unpark(&mut self, id: u32) {
        let place = self.running.len() as u32;
        if let Some(task) = self
            .running(id)
            .filter(|it| super::HAS_FAST_PATHS && it.place == PARKED)
        {
            task.place = place;
            _ = self.running.push(id);
            self.poll = Some(Engine::poll_tasks);
        }
    }

    fn end(&mut self, id: u32, result: Result<()>) {
        let Slot::Running(ended) = core::mem::replace(self.slot(id), Slot::Done(result)) else {
            return;
        };
        self.stop_polling(ended.place);
        if ended.detached {
            self.detached -= 1;
            self.release(id);
        }
    }
}

#[cold]
fn no_such_task() -> ! {
    panic!("no such task")
}

impl Engine {
    /// Runs `future` as a task: once now, and then during progress, with a waker that does
    /// nothing. It must not block. A panic in it ends it with an error.
    ///
    /// # Safety
    /// All that it borrows lives until it ends, or until the engine last makes progress, and it
    /// may run on any thread that uses the engine.
    pub unsafe fn spawn<'a>(
        &self,
        future: impl Future<Output = Result<()>> + 'a,
    ) -> Result<RequestId> {
        // SAFETY: the future is the same.
        unsafe { self.spawn_made(|| future) }
    }

    /// [`spawn`](Self::spawn) for a future that is made in its place, and so is not copied.
    ///
    /// # Safety
    /// As for `spawn`.
    #[inline]
    pub(crate) unsafe fn spawn_made<'a, F: Future<Output = Result<()>> + 'a>(
        &self,
        make: impl FnOnce() -> F,
    ) -> Result<RequestId> {
        let future = unsize!(Boxed::made_by(self.store, make)?, AnyFuture<'a>);
        // SAFETY: only the lifetime changes, and all that it borrows outlives its last poll.
        self.start_task(unsafe { core::mem::transmute::<Boxed<AnyFuture<'a>>, Task>(future) })
    }

    fn start_task(&self, future: Task) -> Result<RequestId> {
        let turn = self.take_turn(future, false);
        if let Turn::Ended(Ok(())) = turn {
            return Ok(RequestId::ENDED);
        }
        let id = self.with(|state| {
            // A task that is cancelled drops its transfers.
            state.messenger.link_cancelling();
            state.tasks.add()
        })?;
        self.end_turn(id, turn);
        self.wake();
        Ok(RequestId::task(id))
    }

    /// [`spawn`](Self::spawn) for a task that borrows only the engine.
    pub(crate) fn spawn_owned(
        &self,
        task: impl AsyncFnOnce(&Self) -> Result<()> + 'static,
    ) -> Result<RequestId> {
        // SAFETY: the engine stays in place, and polls its tasks only while it lives.
        unsafe { self.spawn(task(self)) }
    }

    /// Stops polling a task until it is unparked or cancelled.
    #[cfg(feature = "shm")]
    pub(crate) fn park(&self, task: &RequestId) {
        self.with(|state| {
            let tasks = &mut state.tasks;
            if let Some(running) = task.task_id().and_then(|id| tasks.running(id)) {
                let place = core::mem::replace(&mut running.place, PARKED);
                tasks.stop_polling(place);
            }
        });
    }

    /// Polls it again. It is harmless if the task has ended.
    #[cfg(feature = "shm")]
    pub(crate) fn unpark(&self, task: &RequestId) {
        self.with(|state| task.task_id().map(|id| state.tasks.unpark(id)));
    }

    /// Cancels a task, and waits until it has ended, whatever the timeout.
    fn stop_task(&self, id: u32) {
        let has_ended = || self.with(|state| state.tasks.cancel(id)).then_some(());
        while self.wait_until(has_ended).is_err() {}
        self.wake();
    }

    /// Polls a task, or drops it if it is cancelled. True if it ended.
    fn run_task(&self, id: u32, future: Task, cancelled: bool) -> bool {
        self.end_turn(id, self.take_turn(future, cancelled))
    }

    #[cfg_attr(feature = "inlining", inline(always))]
    fn take_turn(&self, mut future: Task, cancelled: bool) -> Turn {
        let turn = move || {
            // SAFETY: the future stays in its box until it is dropped there.
            let pinned = unsafe { Pin::new_unchecked(&mut *future) };
            if cancelled {
                return Turn::Ended(Err(NOT_ENDED));
            }
            match pinned.poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => Turn::Ended(result),
                Poll::Pending => Turn::Waits(future),
            }
        };
        (self.catch_panic(turn)).unwrap_or_else(|error| Turn::Ended(Err(error)))
    }

    #[cfg_attr(feature = "inlining", inline(always))]
    fn end_turn(&self, id: u32, turn: Turn) -> bool {
        match turn {
            Turn::Ended(result) => {
                self.change(|state| state.tasks.end(id, result));
                true
            }
            Turn::Waits(future) => {
                self.with(|state| {
                    if let Some(running) = state.tasks.running(id) {
                        *running.future = Some(future);
                    }
                });
                false
            }
        }
    }

    /// True if the caller must not sleep: a task ended, or another thread has one in hand.
    fn poll_tasks(&self, sweep: Sweep) -> bool {
        if super::HAS_FAST_PATHS
            && let Some((id, future, cancelled)) = self.with(|state| state.tasks.take_awaited())
            && self.run_task(id, future, cancelled)
        {
            return true;
        }
        let (mut turns, mut moved) = (self.with(|state| state.tasks.running.len()), false);
        let mut fruitless = 0;
        let mut cursor = None;
        while turns != 0 && (sweep.is_all() || fruitless < FRUITLESS_TURNS) {
            let next = self.with(|state| {
                // Another thread's turns must not make this one's pass over a task.
                let tasks = &mut state.tasks;
                tasks.cursor = cursor.unwrap_or(tasks.cursor);
                tasks.take_next().map(|next| (next, tasks.cursor))
            });
            let Some(((id, future, cancelled), after)) = next else {
                break;
            };
            let ended = future.map(|future| self.run_task(id, future, cancelled));
            // With one thread, a task that is in hand is waiting in this very call, to be dropped.
            if ended.is_none() && self.is_threaded() {
                crate::os::yield_now();
                moved = true;
            }
            moved |= ended == Some(true);
            fruitless += usize::from(ended != Some(true));
            turns -= 1;
            cursor = Some(after);
        }
        moved
    }
}

enum Turn {
    Ended(Result<()>),
    Waits(Task),
}
