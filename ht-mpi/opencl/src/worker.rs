//! The thread that carries a scope's transfers out, each as a future.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use ht_mpi::internal::raw::Engine;

use crate::bell::{Bell, lock};
use crate::event::{AWAITS_OPENCL, Promise};
use crate::{Error, Result};

/// PoCL does not call back for an event that fails, so an idle worker looks now and then: this
/// often, and more rarely if there are many to look at.
const LOOK_AFTER: Duration = Duration::from_millis(50);
const LOOK_AFTER_EACH: Duration = Duration::from_micros(100);

/// Transfers whose messages could be confused go one at a time, in order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    /// With a rank and a tag.
    Send(usize, u32),
    Receive(usize, u32),
}

pub struct Task<'env> {
    pub lane: Option<Lane>,
    /// It may block in the engine only if it never awaits the engine.
    pub future: Pin<Box<dyn Future<Output = Result<()>> + 'env>>,
    /// After the future, so that a task lets go of its buffer before its event fails.
    pub promise: Promise,
}

// SAFETY: a task holds OpenCL objects, which any thread may use; operations that are `Send`; and
// parts of an engine that allows threads.
unsafe impl Send for Task<'_> {}

/// What the program's thread leaves for the worker.
#[derive(Default)]
pub struct Inbox<'env> {
    pub tasks: Vec<Task<'env>>,
    /// No more tasks will come.
    pub is_closed: bool,
    /// Why all tasks are given up.
    pub failure: Option<Error>,
}

struct Started<'env> {
    task: Task<'env>,
    id: u64,
    waker: Waker,
}

pub struct Worker<'s, 'env> {
    inbox: &'s Mutex<Inbox<'env>>,
    bell: &'s Arc<Bell>,
    started: u64,
    /// Those that may go on now.
    ready: VecDeque<Started<'env>>,
    in_engine: Vec<Started<'env>>,
    in_opencl: HashMap<u64, Started<'env>>,
    /// The tasks behind the one that has each lane.
    lanes: HashMap<Lane, VecDeque<Task<'env>>>,
}

impl<'s, 'env> Worker<'s, 'env> {
    /// Works until the inbox is closed and all is done, or until anything fails.
    pub fn run(engine: &Engine, inbox: &'s Mutex<Inbox<'env>>, bell: &'s Arc<Bell>) {
        let mut worker = Self {
            inbox,
            bell,
            started: 0,
            ready: VecDeque::new(),
            in_engine: Vec::new(),
            in_opencl: HashMap::new(),
            lanes: HashMap::new(),
        };
        if let Err(error) = worker.work(engine) {
            // Before any event fails, so that the program does not take that for the cause.
            lock(inbox).failure.get_or_insert(error);
        }
    }

    fn work(&mut self, engine: &Engine) -> Result<()> {
        loop {
            for id in self.bell.take() {
                self.ready.extend(self.in_opencl.remove(&id));
            }
            let is_closed = self.empty_inbox()?;
            while let Some(task) = self.ready.pop_front() {
                self.poll(task)?;
            }
            if !self.in_engine.is_empty() {
                self.wait_in(engine)?;
            } else if !self.in_opencl.is_empty() {
                let patience = LOOK_AFTER + LOOK_AFTER_EACH * self.in_opencl.len() as u32;
                if !self.bell.wait(Some(patience)) {
                    (self.ready).extend(self.in_opencl.drain().map(|(_, task)| task));
                }
            } else if is_closed {
                return Ok(());
            } else {
                self.bell.wait(None);
            }
        }
    }

    /// Says whether it is closed.
    fn empty_inbox(&mut self) -> Result<bool> {
        let mut inbox = lock(self.inbox);
        for task in inbox.tasks.drain(..) {
            match task.lane.map(|lane| self.lanes.entry(lane)) {
                Some(Entry::Occupied(mut lane)) => lane.get_mut().push_back(task),
                free => {
                    free.map(Entry::or_default);
                    self.start(task);
                }
            }
        }
        inbox.failure.map_or(Ok(inbox.is_closed), Err)
    }

    fn start(&mut self, task: Task<'env>) {
        self.started += 1;
        self.ready.push_back(Started {
            task,
            id: self.started,
            waker: self.bell.waker(self.started),
        });
    }

    /// Polls the tasks that await the engine, until there is something else to do.
    fn wait_in(&mut self, engine: &Engine) -> Result<()> {
        let (mut outcome, mut round) = (Ok(()), Vec::new());
        self.bell.wait_in(engine, || {
            std::mem::swap(&mut round, &mut self.in_engine);
            while outcome.is_ok()
                && let Some(task) = round.pop()
            {
                outcome = self.poll(task);
            }
            outcome.is_err() || self.in_engine.is_empty() || !self.ready.is_empty()
        })?;
        self.in_engine.append(&mut round);
        outcome
    }

    fn poll(&mut self, mut started: Started<'env>) -> Result<()> {
        let context = &mut Context::from_waker(&started.waker);
        match started.task.future.as_mut().poll(context) {
            Poll::Pending if AWAITS_OPENCL.take() => _ = self.in_opencl.insert(started.id, started),
            Poll::Pending => self.in_engine.push(started),
            Poll::Ready(Ok(())) => {
                started.task.promise.keep();
                if let Some(lane) = started.task.lane {
                    match self.lanes.get_mut(&lane).and_then(VecDeque::pop_front) {
                        Some(next) => self.start(next),
                        None => _ = self.lanes.remove(&lane),
                    }
                }
            }
            Poll::Ready(Err(error)) => {
                // Its event fails with the others', once the cause is known.
                self.ready.push_back(started);
                return Err(error);
            }
        }
        Ok(())
    }
}

impl Drop for Worker<'_, '_> {
    /// Gives up what is left, also after a panic, so that nothing waits for it.
    fn drop(&mut self) {
        let mut inbox = lock(self.inbox);
        inbox.is_closed = true;
        self.ready.extend(inbox.tasks.drain(..).map(|task| Started {
            task,
            id: 0,
            waker: Waker::noop().clone(),
        }));
    }
}
