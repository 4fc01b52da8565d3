//! Supervision by the ranks themselves, under a launcher that is not HT's.
//!
//! Of the ranks that have not finalized, each watches the next, and the first looks for a deadlock.
//! Whoever finds a failure reports it and sets the job's exit status, with which all then exit.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use rustix::process::Pid;

use super::deadlock::{Detector, HEADLINE, Watched};
use super::roll::{Presence, Roll};
use super::{declare_failure, monitor::Monitor, table};
use crate::os::process::exit_beside_other_threads;
use crate::os::signals::with_signals_blocked;
use crate::os::thread::{WATCHER, Worker};
use crate::region::{ControlBlock, Memory, Stage};

const INTERVAL: Duration = Duration::from_millis(200);

/// Dropping it ends the watch, but leaves the rank on the roll until its process ends.
#[derive(Debug)]
pub(crate) struct PeerWatch {
    _stop: Sender<()>,
    _thread: Worker,
}

/// Passes the job's failure on to its other machines, given whether this rank has found it.
pub(crate) type Tell = Box<dyn Fn(bool) + Send>;

struct Watcher {
    memory: Arc<Memory>,
    monitor: Monitor,
    rank: usize,
    roll: &'static Roll,
    deadlocks: Detector,
    /// A rank that has failed gets one interval to print why, and to exit.
    exiting: Option<usize>,
    other_machines: Option<Tell>,
}

impl PeerWatch {
    pub fn start(
        (memory, rank): (&Arc<Memory>, usize),
        roll: &'static Roll,
        other_machines: Option<Tell>,
    ) -> io::Result<Self> {
        let mut watcher = Watcher {
            memory: Arc::clone(memory),
            monitor: Monitor::of(memory),
            rank,
            roll,
            deadlocks: Detector::new(),
            exiting: None,
            other_machines,
        };
        let (_stop, stopped) = mpsc::channel();
        let body = move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                watcher.look();
            }
        };
        let _thread = with_signals_blocked(|| Worker::start(WATCHER, body))?;
        Ok(Self { _stop, _thread })
    }
}

impl Watcher {
    fn look(&mut self) {
        if !self.is_active(self.rank) {
            return;
        }
        let failure = self.failure_of_next().or_else(|| self.deadlock());
        let has_found_it =
            failure.is_some_and(|(status, report)| declare_failure(&self.memory, status, &report));
        if let status @ 1.. = self.memory.exit_status().load(SeqCst) {
            let status = (status as u8).max(1);
            self.other_machines
                .iter()
                .for_each(|tell| tell(has_found_it));
            ControlBlock::of(&self.memory, self.rank).set_stage(Stage::CutOff(status));
            exit_beside_other_threads(status);
        }
    }

    fn ranks(&self) -> usize {
        self.memory.layout().ranks()
    }

    fn is_active(&self, rank: usize) -> bool {
        self.monitor.stage(rank) != Stage::Finalized
    }

    fn failure_of_next(&mut self) -> Option<(i32, String)> {
        let mut others = (self.rank + 1..self.ranks()).chain(0..self.rank);
        let rank = others.find(|&rank| self.is_active(rank))?;
        // In this order, a rank that finalizes and exits meanwhile is not taken for dead.
        let is_gone = self.roll.presence(rank) == Presence::Gone;
        let failure = self.monitor.failure(rank, is_gone)?;
        (is_gone || self.exiting.replace(rank) == Some(rank)).then_some(failure)
    }

    fn deadlock(&mut self) -> Option<(i32, String)> {
        // A rank on another machine may yet wake one of these.
        if self.other_machines.is_some() || (0..self.rank).any(|rank| self.is_active(rank)) {
            return None;
        }
        let (monitor, roll) = (&self.monitor, self.roll);
        let process = Box::new(|rank| match roll.presence(rank) {
            Presence::Here(pid) => Some(pid),
            Presence::Gone if monitor.stage(rank) == Stage::Finalized => None,
            // No process has this id, so such a rank is never proved to be stuck.
            Presence::Gone | Presence::Hidden => Pid::from_raw(i32::MAX),
        });
        (self.deadlocks.is_certain([Watched { monitor, process }])).then(|| {
            let rows = table::render((0..self.ranks()).map(|rank| monitor.activity(rank)));
            (1, format!("{HEADLINE}\n{rows}{}", monitor.advice()))
        })
    }
}
