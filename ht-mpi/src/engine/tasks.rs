//! Operations of several steps, such as non-blocking collectives, that run inside progress.

use core::mem::ManuallyDrop;
use core::pin::Pin;
use core::ptr::NonNull;
use core::task::{Context, Poll, Waker};

use ht_core::internal::{Boxed, List, Store};

use super::{Engine, Request};
use crate::Result;

type AnyFuture<'a> = dyn Future<Output = Result<()>> + 'a;

enum Slot {
    Free {
        next: Option<u32>,
    },
    /// The future is out of its slot while a thread polls it. One that outlasts the engine may
    /// borrow memory that is gone, so it is never dropped.
    Running {
        future: ManuallyDrop<Option<Boxed<AnyFuture<'static>>>>,
        detached: bool,
    },
    Done(Result<()>),
}

pub(super) struct Tasks {
    slots: List<Slot>,
    free: Option<u32>,
    /// The running tasks, oldest first.
    running: List<u32>,
    detached: usize,
    /// Set while any runs, so that a program without tasks does not link what polls them.
    pub poll: Option<fn(&Engine) -> bool>,
}

// SAFETY: those who spawn promise that the futures may run on any thread that uses the engine.
unsafe impl Send for Tasks {}

impl Tasks {
    pub const fn new(store: Store) -> Self {
        Self {
            slots: List::new(store),
            free: None,
            running: List::new(store),
            detached: 0,
            poll: None,
        }
    }

    pub fn has_detached(&self) -> bool {
        self.detached > 0
    }

    /// Adds a task whose future the caller is about to poll.
    fn add(&mut self) -> Result<u32> {
        self.running.reserve(1)?;
        if self.free.is_none() {
            self.slots.push(Slot::Free { next: None })?;
        }
        let id = self.free.unwrap_or(self.slots.len() as u32 - 1);
        if let Slot::Free { next } = core::mem::replace(
            self.slot(id),
            Slot::Running {
                future: ManuallyDrop::new(None),
                detached: false,
            },
        ) {
            self.free = next;
        }
        self.running.push(id)?;
        self.poll = Some(Engine::poll_tasks);
        Ok(id)
    }

    fn slot(&mut self, id: u32) -> &mut Slot {
        self.slots
            .get_mut(id as usize)
            .unwrap_or_else(|| panic!("no such task"))
    }

    pub fn outcome(&self, id: u32) -> Option<Result<()>> {
        match self.slots.get(id as usize)? {
            Slot::Done(result) => Some(*result),
            _ => None,
        }
    }

    /// Frees a task's slot, now or when it ends.
    pub fn release(&mut self, id: u32) {
        let next = self.free;
        match self.slot(id) {
            Slot::Running { detached, .. } => {
                *detached = true;
                self.detached += 1;
            }
            slot => {
                *slot = Slot::Free { next };
                self.free = Some(id);
            }
        }
    }

    fn end(&mut self, id: u32, result: Result<()>) {
        if let Some(place) = self.running.iter().position(|&running| running == id) {
            self.running.remove(place);
        }
        if self.running.is_empty() {
            self.poll = None;
        }
        if let Slot::Running { detached: true, .. } =
            core::mem::replace(self.slot(id), Slot::Done(result))
        {
            self.detached -= 1;
            self.release(id);
        }
    }
}

impl Engine {
    /// Runs `future` as a task: once now, and then on every progress, with a waker that does
    /// nothing. It must not block.
    ///
    /// # Safety
    /// All that it borrows lives until it ends, or until the engine last makes progress, and it
    /// may run on any thread that uses the engine.
    pub unsafe fn spawn<'a>(
        &self,
        future: impl Future<Output = Result<()>> + 'a,
    ) -> Result<Request> {
        let future = Boxed::into_raw(Boxed::new(self.store, future)?) as NonNull<AnyFuture<'a>>;
        // SAFETY: the pointer has just come from a box in this store; the caller vouches for `'a`.
        let future = unsafe {
            Boxed::from_raw(
                self.store,
                core::mem::transmute::<NonNull<AnyFuture<'a>>, NonNull<AnyFuture<'static>>>(future),
            )
        };
        let id = self.with(|state| state.tasks.add())?;
        self.poll_task(id, future);
        self.wake();
        Ok(Request::task(id))
    }

    /// True if it ended.
    fn poll_task(&self, id: u32, mut future: Boxed<AnyFuture<'static>>) -> bool {
        // SAFETY: the future stays in its box until it is dropped there.
        let pinned = unsafe { Pin::new_unchecked(&mut *future) };
        match pinned.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => {
                drop(future);
                self.change(|state| state.tasks.end(id, result));
                true
            }
            Poll::Pending => {
                self.with(|state| {
                    if let Slot::Running { future: place, .. } = state.tasks.slot(id) {
                        **place = Some(future);
                    }
                });
                false
            }
        }
    }

    /// True if the caller must not sleep: a task ended, or another thread has one in hand.
    fn poll_tasks(&self) -> bool {
        let (mut place, mut moved) = (0, false);
        let take = |place: usize| {
            self.with(|state| {
                let id = *state.tasks.running.get(place)?;
                let Slot::Running { future, .. } = state.tasks.slot(id) else {
                    return None;
                };
                Some((id, future.take()))
            })
        };
        while let Some((id, future)) = take(place) {
            let ended = future.map(|future| self.poll_task(id, future));
            if ended.is_none() {
                self.fabric.platform().let_others_run();
            }
            moved |= ended != Some(false);
            place += usize::from(ended != Some(true));
        }
        moved
    }
}
