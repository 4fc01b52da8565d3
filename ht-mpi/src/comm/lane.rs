//! A *lane* is a series of collectives that all members run in one order, and so can share slots.
//!
//! A communicator has one for its blocking collectives and one for its nonblocking ones. Each
//! persistent collective has its own, since ranks may start those in different orders.

use core::any::Any;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::task::Poll;
use std::collections::BTreeMap;
use std::sync::Arc;

use spin::{Mutex, Once};

use super::step::OUT_OF_STEP;
use crate::Result;
use crate::engine::{Engine, RequestId};

/// Its slots in the region, whose type is `shm`'s, once it has claimed any.
pub type Lane = Once<Arc<dyn Any + Send + Sync>>;

/// A lane of tasks, which take turns by their [`Ticket`]s.
pub struct TaskLane {
    slots: Lane,
    issued: AtomicU64,
    serving: AtomicU64,
    /// From this ticket on, this rank does not know the state of the slots.
    out_of_step_from: AtomicU64,
    /// The tasks that wait for their turn, which progress need not poll.
    parked: Mutex<BTreeMap<u64, RequestId>>,
}

impl Default for TaskLane {
    fn default() -> Self {
        Self {
            slots: Lane::new(),
            issued: AtomicU64::new(0),
            serving: AtomicU64::new(0),
            out_of_step_from: AtomicU64::new(u64::MAX),
            parked: Mutex::default(),
        }
    }
}

impl TaskLane {
    #[inline]
    fn poll_turn(&self, number: u64) -> Poll<Result<()>> {
        match self.serving.load(SeqCst) == number {
            _ if self.out_of_step_from.load(SeqCst) <= number => Poll::Ready(Err(*OUT_OF_STEP)),
            true => Poll::Ready(Ok(())),
            false => Poll::Pending,
        }
    }

    #[cold]
    fn fall_out_of_step(&self, engine: &Engine, from: u64) {
        self.out_of_step_from.fetch_min(from, SeqCst);
        let failing = self.parked.lock().split_off(&from);
        failing.values().for_each(|task| engine.unpark(task));
        engine.wake();
    }
}

/// One collective's place in a [`TaskLane`]. Dropping it passes the turn on. If it has not been
/// used by then, the other members have a call in the lane that this rank lacks.
pub struct Ticket<'e> {
    engine: &'e Engine,
    lane: Arc<TaskLane>,
    number: u64,
    is_used: bool,
}

impl<'e> Ticket<'e> {
    /// The next place in `lane`.
    #[inline]
    pub fn new(engine: &'e Engine, lane: &Arc<TaskLane>) -> Self {
        Self {
            engine,
            lane: lane.clone(),
            number: lane.issued.fetch_add(1, SeqCst),
            is_used: false,
        }
    }

    #[inline]
    pub fn number(&self) -> u32 {
        self.number as u32
    }

    #[inline]
    pub fn lane(&self) -> &Lane {
        &self.lane.slots
    }

    /// Ready once all earlier tickets are gone.
    #[inline]
    pub fn poll_turn(&mut self) -> Poll<Result<()>> {
        let turn = self.lane.poll_turn(self.number);
        self.is_used = turn.is_ready();
        turn
    }

    /// Makes all later collectives of the lane fail.
    pub fn fall_out_of_step(&self) {
        self.lane.fall_out_of_step(self.engine, self.number + 1);
    }

    /// Unless its turn has come, gives what parks the ticket's task until then.
    #[inline]
    pub fn parking(&self) -> Option<impl FnOnce(&RequestId) + use<'e>> {
        let (engine, number) = (self.engine, self.number);
        let lane = (self.lane.poll_turn(number).is_pending()).then(|| self.lane.clone())?;
        Some(move |task: &RequestId| {
            let mut parked = lane.parked.lock();
            if lane.poll_turn(number).is_pending() {
                engine.park(task);
                parked.insert(number, task.alias());
            }
        })
    }
}

impl Drop for Ticket<'_> {
    #[inline]
    fn drop(&mut self) {
        let (lane, next) = (&*self.lane, self.number + 1);
        if !self.is_used {
            return lane.fall_out_of_step(self.engine, self.number);
        }
        if lane.serving.load(Relaxed) != self.number {
            return;
        }
        // Either the next ticket sees this, or this sees that it has been issued.
        lane.serving.store(next, SeqCst);
        if lane.issued.load(SeqCst) != next {
            let task = lane.parked.lock().remove(&next);
            task.iter().for_each(|task| self.engine.unpark(task));
            self.engine.wake();
        }
    }
}
