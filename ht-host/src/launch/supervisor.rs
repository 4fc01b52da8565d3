//! The event loop over a job and all that its ranks spawn.
//!
//! The first job's failure ends them all. A spawned job's ends only itself: the ranks that are
//! connected to it then end their own.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{self, Rlimit, Signal, WaitOptions};

use super::events::{Events, Source};
use super::libraries::Inspector;
use super::output::Forwarding;
use super::rank::Rank;
use super::start::start_ranks;
use super::world::{World, answer};
use super::{Binding, Job, Order, Outcome, Output, Placement, program, tell};
use crate::diagnostics::deadlock::{Detector, HEADLINE, Watched};
use crate::diagnostics::journal::Journal;
use crate::error::{Context, Error, Result};
use crate::guests::JobId;
use crate::handshake::{self, Answer, Hello};
use crate::os::listener::Request;
use crate::os::signals::{self, Received, Signals};
use crate::os::socket;

/// How often the supervisor looks at a job in which nothing happens.
const TICK: Duration = Duration::from_millis(200);
/// The same while it waits for something that has no event.
const SHORT_TICK: Duration = Duration::from_millis(10);
/// Between a signal that is passed on and `SIGKILL`.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Supervisor {
    pub events: Events,
    pub output: Forwarding,
    pub first: World,
    /// By their numbers, until their ranks have ended.
    spawned: BTreeMap<u32, World>,
    jobs_spawned: u32,
    /// The ranks that have yet to confirm the job that they asked for, with its failure if it has ended.
    parents: BTreeMap<u32, (OwnedFd, Option<Outcome>)>,
    /// The first failure of a spawned job.
    spawned_outcome: Option<Outcome>,
    output_mode: Output,
    journal: Option<Arc<Journal>>,
    timeout: Option<Duration>,
    /// The user's limit, which the ranks get.
    open_files: Rlimit,
    inspector: Inspector,
    last_report: Option<Instant>,
}

impl Supervisor {
    /// For `job`, whose ranks have yet to be started.
    pub fn new(job: &Job, id: JobId, open_files: Rlimit) -> io::Result<Self> {
        let events = Events::new()?;
        Ok(Self {
            first: World::new(id, &events, job.ranks())?,
            events,
            output: Forwarding::new(job.output)?,
            spawned: BTreeMap::new(),
            jobs_spawned: 0,
            parents: BTreeMap::new(),
            spawned_outcome: None,
            output_mode: job.output,
            journal: job.journal.clone(),
            timeout: job.timeout,
            open_files,
            inspector: Inspector::default(),
            last_report: None,
        })
    }

    fn worlds(&self) -> impl Iterator<Item = &World> + Clone {
        [&self.first].into_iter().chain(self.spawned.values())
    }

    fn worlds_mut(&mut self) -> impl Iterator<Item = &mut World> {
        [&mut self.first]
            .into_iter()
            .chain(self.spawned.values_mut())
    }

    /// Returns when every rank has ended.
    pub fn run(&mut self, signals: Option<&Signals>) -> Outcome {
        let (mut deadlocks, start) = (Detector::new(), Instant::now());
        while self.worlds().any(World::is_running) {
            let is_idle = self.first.is_hosted && self.spawned.is_empty();
            let timeout = match self.worlds().any(World::is_hurried) {
                true => Some(SHORT_TICK),
                false => Some(TICK).filter(|_| !is_idle),
            };
            (self.events.wait(timeout).into_iter()).for_each(|source| self.on_event(source));
            // Signals go first: ranks that Ctrl-C has killed did not fail.
            while let Some(received) = signals.and_then(Signals::next) {
                self.on_signal(received);
            }
            self.advance();
            if self.first.ending.is_some() {
                (self.spawned.values_mut()).for_each(|world| world.stop(SHORT_TICK));
            } else if let Some(timeout) = self.timeout.filter(|&limit| start.elapsed() >= limit) {
                let table = self.table();
                let report =
                    format!("timeout: the job was still running after {timeout:?}\n{table}");
                let outcome = Outcome::interruption(Outcome::TIMEOUT, report);
                self.first.fail(outcome, Duration::ZERO);
            } else if self.is_deadlocked(&mut deadlocks) {
                let advice = self.first.monitor.advice();
                let report = format!("{HEADLINE}\n{}{advice}", self.table());
                let outcome = Outcome::failure(Outcome::DEADLOCK, report);
                self.first.fail(outcome, Duration::ZERO);
            }
        }
        // A parent's last word may have come with its end.
        let parents: Vec<_> = self.parents.keys().copied().collect();
        parents.into_iter().for_each(|job| self.hear_parent(job));
        (self.first.outcome.take().or(self.spawned_outcome.take())).unwrap_or_default()
    }

    fn is_deadlocked(&self, deadlocks: &mut Detector) -> bool {
        let running = self.worlds().filter(|world| world.is_running());
        let watched = running.clone().map(|world| Watched {
            monitor: &world.monitor,
            process: Box::new(|rank| world.process_of(rank)),
        });
        running.clone().all(|world| world.ending.is_none()) && deadlocks.is_certain(watched)
    }

    fn advance(&mut self) {
        self.first.advance(&mut self.inspector);
        let ended = (self.spawned).extract_if(.., |_, world| world.advance(&mut self.inspector));
        for (job, mut world) in ended.collect::<Vec<_>>() {
            let outcome = world.outcome.take().filter(|_| !world.is_unwanted);
            let Some((parent, kept)) = self.parents.get_mut(&job) else {
                self.note_failure(job, outcome);
                continue;
            };
            let report = outcome.as_ref().and_then(|it| it.report.clone());
            let report = report.unwrap_or_else(|| "the new ranks have ended".into());
            answer(parent, &Answer::Refused(report), &[]);
            *kept = outcome;
        }
    }

    /// The first job may run on for long, so a spawned one's failure is told at once.
    fn note_failure(&mut self, job: u32, outcome: Option<Outcome>) {
        let is_consequence = (self.first.outcome.as_ref()).is_some_and(|it| !it.is_cut_off);
        let Some(outcome) = outcome.filter(|_| self.first.ending.is_none() || !is_consequence)
        else {
            return;
        };
        outcome.report.inspect(|report| tell(report));
        let report = format!("job {job}, which was spawned, has failed");
        (self.spawned_outcome).get_or_insert(Outcome::failure(outcome.status, report));
    }

    fn on_event(&mut self, source: Source) {
        let (job, index) = match source {
            Source::Signals => return,
            Source::Host => return self.first.is_hosted = false,
            Source::Parent(job) => return self.hear_parent(job),
            Source::Listener(job) => return self.hear_requests(job),
            Source::Started(job, index) | Source::Wrapped(job, index) => (job, index),
        };
        let Some(world) = self.worlds_mut().find(|world| world.id.number == job) else {
            return;
        };
        let rank = &mut world.ranks[index];
        match &mut rank.wrapped {
            Some(wrapped) if matches!(source, Source::Wrapped(..)) => wrapped.mark_ended(),
            // A debugger that is attached sees the end first, so it may take polling.
            _ => rank.started.handle = None,
        }
        world.poll(index);
    }

    fn hear_requests(&mut self, job: u32) {
        let (world, journal) = match self.spawned.get_mut(&job) {
            Some(world) => (world, None),
            None => (&mut self.first, self.journal.as_ref().map(AsFd::as_fd)),
        };
        let requests = world.listener.requests().into_iter();
        let (spawns, joins): (Vec<_>, Vec<_>) =
            requests.partition(|request| request.packet == handshake::spawn_request());
        for request in joins {
            let hello = Hello::decode(&request.packet).map_err(Answer::Refused);
            let admit = |hello| world.admit((&request, hello), journal, &mut self.inspector);
            if let Err(refusal) = hello.and_then(admit) {
                answer(&request.connection, &refusal, &[]);
            }
        }
        for mut request in spawns {
            match self.spawn(&mut request) {
                Ok(job) => _ = self.parents.insert(job, (request.connection, None)),
                Err(error) => answer(
                    &request.connection,
                    &Answer::Refused(error.to_string()),
                    &[],
                ),
            }
        }
    }

    /// Gives the new job's number.
    fn spawn(&mut self, request: &mut Request) -> Result<u32> {
        const ACTION: &str = "take a rank's request";
        let file = request.files.pop().ok_or(rustix::io::Errno::MFILE);
        let order = Order::from_file(file.context(ACTION)?).context(ACTION)?;
        let job = Job {
            output: self.output_mode,
            // Which CPUs the other jobs need changes as they come and go.
            placement: Placement {
                binding: Binding::None,
                ..Placement::default()
            },
            ..Job::new(order.programs)
        };
        job.check_settings()?;
        if self.first.ending.is_some() {
            return Err(Error::JobFailed("the job is being ended".into()));
        }
        let all_ranks = job.ranks() + self.worlds().map(World::running_ranks).sum::<usize>();
        // Each job has a listener, a region and a few sockets.
        program::allow_files_for(all_ranks, 8 * (self.spawned.len() + 1))?;
        self.jobs_spawned += 1;
        let id = JobId {
            unique: crate::os::random().context(ACTION)?,
            number: self.jobs_spawned,
            ..self.first.id
        };
        let mut world = World::new(id, &self.events, all_ranks).context("listen for ranks")?;
        world.parent_port = Some(order.port);
        start_ranks(&job, &mut world, &mut self.output, self.open_files)?;
        let parent = Source::Parent(id.number);
        (self.events.add_once(&request.connection, parent)).context(ACTION)?;
        self.spawned.insert(id.number, world);
        Ok(id.number)
    }

    /// A parent that hangs up without a word has got an error, and the job is no longer wanted.
    fn hear_parent(&mut self, job: u32) {
        let Some((parent, outcome)) = self.parents.remove(&job) else {
            return;
        };
        // The first look fails if the parent has left a report unread.
        let hear = || socket::receive(&parent);
        if (hear().or_else(|_| hear())).is_ok_and(|(packet, _)| !packet.is_empty()) {
            return self.note_failure(job, outcome);
        }
        if let Some(world) = self.spawned.get_mut(&job) {
            world.stop(Duration::ZERO);
            world.is_unwanted = true;
        }
    }

    fn on_signal(&mut self, received: Received) {
        let (signal, now) = (received.signal, Instant::now());
        let is_repeated = self.last_report.is_some_and(|time| now - time < SHORT_TICK);
        match signal {
            Signal::CHILD => {
                while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
                    let is_it =
                        |rank: &Rank| rank.started.pid == pid && rank.started.ended.is_none();
                    for world in self.worlds_mut() {
                        if let Some(index) = world.ranks.iter().position(is_it) {
                            world.ranks[index].exited(Some(status));
                            world.poll(index);
                        }
                    }
                }
            }
            // Both of the launcher's processes get a signal that is sent by name.
            Signal::USR1 | Signal::USR2 if is_repeated => {}
            Signal::USR1 => {
                self.last_report = Some(now);
                tell(&format!("what the ranks are doing\n{}", self.table()));
            }
            Signal::USR2 => {
                self.last_report = Some(now);
                let ranks = self.worlds().flat_map(|world| &world.ranks);
                for running in ranks.map(Rank::process).filter(|it| it.ended.is_none()) {
                    process::kill_process(running.pid, signal).ok();
                }
            }
            signals::ORPHANED => {
                let mut outcome = Outcome::interruption(1, String::new());
                outcome.report = None;
                self.end_all(outcome, vec![(now, Signal::KILL)]);
            }
            _ if self.first.ending.is_some() => {}
            _ => {
                let name = signals::describe(signal.as_raw());
                let report = format!("ended by {name}\n{}", self.table());
                let status = 128 + signal.as_raw() as u8;
                let mut ending = vec![(now + INTERRUPT_GRACE, Signal::KILL)];
                ending.extend((!received.from_keyboard).then_some((now, signal)));
                self.end_all(Outcome::interruption(status, report), ending);
            }
        }
    }

    fn end_all(&mut self, outcome: Outcome, ending: Vec<(Instant, Signal)>) {
        self.first.outcome = Some(outcome);
        (self.worlds_mut()).for_each(|world| world.ending = Some(ending.clone()));
    }

    /// What every rank is doing.
    fn table(&self) -> String {
        let tables = self.worlds().map(World::table);
        tables.collect::<Vec<_>>().join("\n")
    }
}
