//! Proves that no rank can go on.
//!
//! A rank is stuck if it sleeps on its doorbell with no deadline, and every thread of its process
//! waits, with no deadline either, for something that only another of them or a peer can do, and no
//! signal handler. Two samples of all the ranks, between which no thread ran, show that all were
//! stuck at one moment.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use super::monitor::Monitor;
use super::waits::{Addresses, KEYBOARD, SignalSet, Wait, handled_signals};
use crate::os::{procfs, thread::BYSTANDERS};
use crate::region::{ControlBlock, Identity, Memory, Stage};

pub(crate) const HEADLINE: &str = "deadlock: no rank can go on";
const INTERVAL: Duration = Duration::from_millis(400);

pub(crate) struct Detector {
    last_sample: Instant,
    seen: Option<Vec<StuckRank>>,
}

#[derive(PartialEq, Eq)]
struct StuckRank {
    pid: Pid,
    ticket: u32,
    /// Each thread, and how often it has gone to sleep.
    threads: Vec<(Pid, u64)>,
    /// The signals that would run a handler.
    handled: SignalSet,
    /// Whether a handler could wake one of the threads.
    is_wakeable: bool,
}

impl Detector {
    pub fn new() -> Self {
        Self {
            last_sample: Instant::now(),
            seen: None,
        }
    }

    /// Whether no rank of any of the `jobs`, which may be connected, can go on.
    pub fn is_certain<'a>(&mut self, jobs: impl IntoIterator<Item = Watched<'a>>) -> bool {
        if self.last_sample.elapsed() < INTERVAL {
            return false;
        }
        let jobs: Vec<_> = jobs.into_iter().collect();
        let may_return = jobs.iter().any(Watched::has_finalized_rank)
            && jobs.iter().any(|job| job.monitor.has_session());
        let before = std::mem::replace(&mut self.seen, sample(&jobs).filter(|_| !may_return));
        self.last_sample = Instant::now();
        before.is_some() && before == self.seen
    }
}

/// One job that a detector looks at.
pub(crate) struct Watched<'a> {
    pub monitor: &'a Monitor,
    /// The process of each rank, or `None` for one that has ended.
    pub process: Box<dyn Fn(usize) -> Option<Pid> + 'a>,
}

impl Watched<'_> {
    /// Such a rank may yet start a session, and meet another's.
    fn has_finalized_rank(&self) -> bool {
        let ranks = (self.monitor.memory()).map_or(0, |memory| memory.layout().ranks());
        let has_finalized = |rank| self.monitor.stage(rank) == Stage::Finalized;
        (0..ranks).any(|rank| has_finalized(rank) && (self.process)(rank).is_some())
    }

    /// The ranks that have not finalized, if all sleep: each one's process, ticket and identity.
    fn sleepers(&self) -> Option<Vec<(Pid, u32, Identity)>> {
        let (monitor, mut asleep) = (self.monitor, Vec::new());
        let is_active = |&rank: &usize| monitor.stage(rank) != Stage::Finalized;
        for rank in (0..monitor.memory()?.layout().ranks()).filter(is_active) {
            let Some(pid) = (self.process)(rank) else {
                continue;
            };
            let control = monitor.control(rank).filter(|_| monitor.is_asleep(rank))?;
            (control.has_outside_guests().load(SeqCst) == 0).then_some(())?;
            asleep.push((pid, control.doorbell().ticket()?, control.identity()?));
        }
        Some(asleep)
    }
}

/// The ranks that have not finalized, if there are some and all are stuck.
fn sample(jobs: &[Watched<'_>]) -> Option<Vec<StuckRank>> {
    // The regions are asked first, so that a job that is at work costs no system call.
    let asleep: Vec<_> = jobs.iter().map(Watched::sleepers).collect::<Option<_>>()?;
    let mut sleepers = Vec::new();
    for (job, asleep) in jobs.iter().zip(asleep) {
        let doorbells = doorbells(job.monitor.memory()?);
        for (pid, ticket, identity) in asleep {
            let is_doorbell =
                |at: u64| doorbells.contains(&at.wrapping_sub(identity.region_address));
            sleepers.push(StuckRank::of(pid, ticket, &is_doorbell)?);
        }
    }
    (!sleepers.is_empty() && !may_be_signalled(&sleepers)).then_some(sleepers)
}

/// Their offsets in the region. A semaphore in a window lies there too, and is none of them.
fn doorbells(memory: &Memory) -> HashSet<u64> {
    let start = memory.region().pointer(0, 0).addr();
    (0..memory.layout().ranks())
        .map(|rank| ControlBlock::of(memory, rank))
        .flat_map(|control| [control.doorbell(), control.service_doorbell()])
        .map(|doorbell| (doorbell.0.as_ptr().addr() - start) as u64)
        .collect()
}

impl StuckRank {
    /// `None` unless all threads of the process are stuck, signals apart.
    fn of(pid: Pid, ticket: u32, is_doorbell: &dyn Fn(u64) -> bool) -> Option<Self> {
        let mut threads = procfs::threads(pid);
        // When the ranks are threads, the one that watches is among them.
        threads.retain(|&thread| thread != rustix::thread::gettid());
        threads.retain(|thread| {
            let name = procfs::read(pid, &format!("task/{thread}/comm")).unwrap_or_default();
            !BYSTANDERS.contains(&name.trim_end())
        });
        let addresses = Addresses {
            is_doorbell,
            maps: &|| procfs::read(pid, "maps"),
            threads: &threads,
        };
        let (mut stuck, mut handled, mut is_wakeable) = (Vec::new(), 0, false);
        for &thread in &threads {
            let status = procfs::read(pid, &format!("task/{thread}/status"))?;
            // Any other state is running, stopped, in a debugger or waiting for a disk.
            if !procfs::field(&status, "State")?.starts_with('S') {
                return None;
            }
            let wait = match procfs::read(pid, &format!("task/{thread}/syscall")) {
                Some(call) => Wait::of(&call, &addresses)?,
                // Reading it takes the right to trace. A lone thread can only be the one on the
                // doorbell.
                None => (threads == [pid]).then_some(Wait::Doorbell)?,
            };
            is_wakeable |= wait == Wait::Private;
            handled |= handled_signals(&status)?;
            let switches = procfs::field(&status, "voluntary_ctxt_switches")?;
            stuck.push((thread, switches.parse().ok()?));
        }
        (!stuck.is_empty()).then_some(Self {
            pid,
            ticket,
            threads: stuck,
            handled,
            is_wakeable,
        })
    }
}

/// Whether a signal could still wake a thread. Most can come from anywhere, and `alarm` leaves no
/// trace in `/proc`. Those of the keyboard count only if the job itself could send them: by a
/// timer, from the handler of another signal, or from a process that is no sleeper.
fn may_be_signalled(sleepers: &[StuckRank]) -> bool {
    let has_timer = |pid| procfs::read(pid, "timers").is_none_or(|timers| !timers.is_empty());
    let is_exposed = |sleeper: &StuckRank| sleeper.is_wakeable && sleeper.handled != 0;
    let may_act = |sleeper: &StuckRank| sleeper.handled & !KEYBOARD != 0 || has_timer(sleeper.pid);
    sleepers.iter().any(is_exposed) && (sleepers.iter().any(may_act) || has_other_process(sleepers))
}

/// Whether a process of the job lives that is neither a sleeper nor a wrapper around one.
fn has_other_process(sleepers: &[StuckRank]) -> bool {
    let known: HashSet<_> = (sleepers.iter())
        .flat_map(|sleeper| procfs::ancestors(sleeper.pid).chain([sleeper.pid]))
        .collect();
    let has_ended = |pid| {
        let status = procfs::read(pid, "status").unwrap_or_default();
        procfs::field(&status, "State").is_some_and(|state| state.starts_with('Z'))
    };
    // Under another launcher, the ranks do not descend from this process.
    let roots = sleepers.iter().map(|sleeper| sleeper.pid);
    let roots = roots.chain([rustix::process::getpid()]);
    (roots.flat_map(procfs::family)).any(|pid| !known.contains(&pid) && !has_ended(pid))
}
