//! The event loop that admits ranks, notices their end, and ends the job.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::thread::{MembarrierCommand, membarrier_query};

use super::libraries::Inspector;
use super::listener::{JoinRequest, Listener, add_readable};
use super::rank::{Eligibility, Process, Rank};
use super::verdict::{ExitTimer, Verdict, judge};
use super::{Job, Outcome, Program};
use crate::diagnostics::checking;
use crate::diagnostics::deadlock::{Detector, HEADLINE};
use crate::diagnostics::{monitor::Monitor, table};
use crate::handshake::Answer;
use crate::os::signals::{self, Received, Signals};

/// How often the supervisor looks at a job in which nothing happens.
const TICK: Duration = Duration::from_millis(200);
/// The same while it waits for something that has no event.
const SHORT_TICK: Duration = Duration::from_millis(10);
/// After a failure, the time that other ranks have to print what they know of it.
const REPORT_DELAY: Duration = Duration::from_millis(100);
/// Between `SIGTERM` and `SIGKILL`.
const GRACE: Duration = Duration::from_millis(300);
/// Between a signal that is passed on and `SIGKILL`.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);

const LISTENER: u64 = u64::MAX;
const SIGNALS: u64 = u64::MAX - 1;
/// Other events carry a rank, with this bit for its wrapped process.
const WRAPPED: u64 = 1 << 32;

pub(super) struct Supervisor<'a> {
    job: &'a Job,
    monitor: Monitor,
    signals: Option<&'a Signals>,
    pub listener: Listener,
    events: std::os::fd::OwnedFd,
    oversubscribed: bool,
    ranks: Vec<Rank<'a>>,
    /// Ranks with a process that has ended and no verdict yet, in the order of their ending.
    unjudged: Vec<usize>,
    /// The first rank that exited with 0 and never joined.
    absent: Option<usize>,
    inspector: Inspector,
    last_report: Option<Instant>,
    /// The first failure.
    outcome: Option<Outcome>,
    /// Once the job is being ended, the signals still to be sent, the last first.
    ending: Option<Vec<(Instant, Signal)>>,
}

impl<'a> Supervisor<'a> {
    pub fn new(job: &'a Job, signals: Option<&'a Signals>) -> io::Result<Self> {
        let supervisor = Self {
            job,
            monitor: Monitor::default(),
            signals,
            listener: Listener::open()?,
            events: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            oversubscribed: job.ranks() > crate::os::cpus::usable_cpus(),
            ranks: Vec::new(),
            unjudged: Vec::new(),
            absent: None,
            inspector: Inspector::default(),
            last_report: None,
            outcome: None,
            ending: None,
        };
        add_readable(&supervisor.events, &supervisor.listener.events, LISTENER)?;
        if let Some(signals) = signals {
            add_readable(&supervisor.events, &signals.0, SIGNALS)?;
        }
        Ok(supervisor)
    }

    /// Takes charge of the next rank.
    pub fn adopt(&mut self, program: &'a Program, pid: Pid) {
        let mut rank = Rank::new(self.ranks.len(), program, pid);
        self.listen(&mut rank.started, rank.index as u64);
        self.ranks.push(rank);
    }

    fn listen(&self, process: &mut Process, token: u64) {
        let flags = EventFlags::IN | EventFlags::ONESHOT;
        process.handle.take_if(|handle| {
            epoll::add(&self.events, handle, EventData::new_u64(token), flags).is_err()
        });
    }

    /// Returns when every rank has ended.
    pub fn run(mut self) -> Outcome {
        let mut exit_timer = ExitTimer::default();
        let mut deadlocks = Detector::new();
        let start = Instant::now();
        let mut next_inspection = Duration::from_millis(50);
        while self.ranks.iter().any(Rank::is_running) || !self.unjudged.is_empty() {
            self.wait();
            // Signals go first: ranks that Ctrl-C has killed did not fail.
            while let Some(received) = self.signals.and_then(Signals::next) {
                self.on_signal(received);
            }
            self.judge_ended();
            let passed_timeout = self.job.timeout.filter(|&limit| start.elapsed() >= limit);
            let pid_of = |index: usize| Some(self.ranks[index].process().pid);
            if let Some(ending) = &mut self.ending {
                if let Some((_, signal)) = ending.pop_if(|(time, _)| *time <= Instant::now()) {
                    self.ranks.iter().for_each(|rank| rank.signal_all(signal));
                }
            } else if let Some(timeout) = passed_timeout {
                let table = self.table();
                let report =
                    format!("timeout: the job was still running after {timeout:?}\n{table}");
                let outcome = Outcome::interruption(Outcome::TIMEOUT, report);
                self.fail(outcome, Duration::ZERO);
            } else if let Some(outcome) = exit_timer.overdue(&self.monitor, &self.ranks) {
                self.fail(outcome, Duration::ZERO);
            } else if deadlocks.is_certain(&self.monitor, pid_of) {
                let report = format!("{HEADLINE}\n{}{}", self.table(), self.monitor.advice());
                self.fail(Outcome::failure(Outcome::DEADLOCK, report), Duration::ZERO);
            } else if start.elapsed() >= next_inspection {
                next_inspection = start.elapsed() * 2;
                self.look_for_another_mpi(false);
            }
        }
        if self.outcome.is_none() {
            self.look_for_another_mpi(true);
        }
        let has_findings = self.monitor.memory().is_some_and(checking::has_findings);
        let findings = || {
            Outcome::failure(
                1,
                "check: the job ran to its end, with the findings above".into(),
            )
        };
        (self.outcome.take().or_else(|| has_findings.then(findings))).unwrap_or_default()
    }

    fn wait(&mut self) {
        let is_polled = |it: &&Rank| it.started.needs_polling() || it.process().needs_polling();
        let polled = self.ranks.iter().filter(is_polled);
        let polled: Vec<usize> = polled.map(|rank| rank.index).collect();
        let hurried = self.ending.is_some() || !self.unjudged.is_empty() || !polled.is_empty();
        let timeout = (if hurried { SHORT_TICK } else { TICK }).try_into().ok();
        let mut events = Vec::with_capacity(2 * self.ranks.len() + 2);
        epoll::wait(&self.events, spare_capacity(&mut events), timeout.as_ref()).ok();
        for event in events {
            match event.data.u64() {
                SIGNALS => {}
                LISTENER => {
                    for request in self.listener.requests() {
                        if let Err(refusal) = self.admit(&request) {
                            request.answer(&refusal, &[]);
                        }
                    }
                }
                token => {
                    let index = (token & !WRAPPED) as usize;
                    let rank = &mut self.ranks[index];
                    match &mut rank.wrapped {
                        Some(wrapped) if token & WRAPPED != 0 => wrapped.mark_ended(),
                        // A debugger that is attached sees the end first, so it may take polling.
                        _ => rank.started.handle = None,
                    }
                    self.poll(index);
                }
            }
        }
        polled.into_iter().for_each(|index| self.poll(index));
    }

    fn poll(&mut self, index: usize) {
        self.ranks[index].poll();
        if self.ranks[index].process().ended.is_some() && !self.unjudged.contains(&index) {
            self.unjudged.push(index);
        }
    }

    /// Welcomes the process, or returns the answer that it gets instead.
    fn admit(&mut self, request: &JoinRequest) -> Result<(), Answer> {
        let (index, size) = (request.hello.rank as usize, self.ranks.len());
        let missing = || Answer::Refused(format!("there is no rank {index} in a job of {size}"));
        let rank = self.ranks.get(index).ok_or_else(missing)?;
        match rank.eligibility(request.pid, &mut self.inspector) {
            Eligibility::Eligible => {}
            Eligibility::Child => return Err(Answer::Alone),
            Eligibility::TooLate => {
                let holder = rank.process().pid;
                return Err(Answer::Refused(format!(
                    "pid {holder} has joined as rank {index} already; a job runs one MPI program for each rank"
                )));
            }
        }
        (self.monitor.agree(index, size, &request.hello.settings)).map_err(Answer::Refused)?;
        let (watched, lifeline) = pipe_with(PipeFlags::CLOEXEC)
            .map_err(|error| Answer::Refused(format!("the launcher has no pipe: {error}")))?;
        if let Some(pid) = request.pid.filter(|&pid| pid != rank.started.pid) {
            let mut wrapped = Process::new(pid);
            self.listen(&mut wrapped, index as u64 | WRAPPED);
            self.ranks[index].wrapped = Some(wrapped);
        }
        self.ranks[index].lifeline = Some(lifeline);
        // Oversubscribed ranks sleep too often for each sleep to interrupt every CPU.
        let sleepers_fence = !self.oversubscribed
            && size > 1
            && membarrier_query().contains_command(MembarrierCommand::GlobalExpedited);
        let region = self.monitor.memory().map(AsFd::as_fd);
        let journal = self.job.journal.as_ref().map(AsFd::as_fd);
        let files = [region, Some(watched.as_fd()), journal];
        let files: Vec<_> = files.into_iter().flatten().collect();
        let welcome = Answer::Welcome {
            oversubscribed: self.oversubscribed,
            sleepers_fence,
        };
        request.answer(&welcome, &files);
        Ok(())
    }

    fn on_signal(&mut self, received: Received) {
        let (signal, now) = (received.signal, Instant::now());
        let is_repeated = self.last_report.is_some_and(|time| now - time < SHORT_TICK);
        match signal {
            Signal::CHILD => {
                while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
                    let is_it =
                        |rank: &Rank| rank.started.pid == pid && rank.started.ended.is_none();
                    if let Some(index) = self.ranks.iter().position(is_it) {
                        self.ranks[index].exited(Some(status));
                        self.poll(index);
                    }
                }
            }
            // Both of the launcher's processes get a signal that is sent by name.
            Signal::USR1 | Signal::USR2 if is_repeated => {}
            Signal::USR1 => {
                self.last_report = Some(now);
                super::tell(&format!("what the ranks are doing\n{}", self.table()));
            }
            Signal::USR2 => {
                self.last_report = Some(now);
                let processes = self.ranks.iter().map(Rank::process);
                for running in processes.filter(|process| process.ended.is_none()) {
                    process::kill_process(running.pid, signal).ok();
                }
            }
            signals::ORPHANED => {
                self.outcome = Some(Outcome {
                    status: 1,
                    report: None,
                    interrupted: true,
                });
                self.ending = Some(vec![(now, Signal::KILL)]);
            }
            _ if self.ending.is_some() => {}
            _ => {
                let name = signals::describe(signal.as_raw());
                let report = format!("ended by {name}\n{}", self.table());
                let status = 128 + signal.as_raw() as u8;
                self.outcome = Some(Outcome::interruption(status, report));
                let mut ending = vec![(now + INTERRUPT_GRACE, Signal::KILL)];
                ending.extend((!received.from_keyboard).then_some((now, signal)));
                self.ending = Some(ending);
            }
        }
    }

    fn judge_ended(&mut self) {
        for index in std::mem::take(&mut self.unjudged) {
            let rank = &self.ranks[index];
            let is_recent = rank.process().ended.is_some_and(|at| at.elapsed() < GRACE);
            match judge(rank, &self.monitor) {
                Verdict::Pending if is_recent => self.unjudged.push(index),
                Verdict::Pending | Verdict::Finished => {}
                Verdict::Absent => _ = self.absent.get_or_insert(index),
                Verdict::Failed(outcome) => _ = self.outcome.get_or_insert(outcome),
                Verdict::Fatal(outcome) => self.fail(outcome, REPORT_DELAY),
            }
        }
        if let Some(index) = self.absent.filter(|_| self.ending.is_none())
            && !self.ranks[index].has_joined()
            && let Some(member) = self.ranks.iter().position(Rank::has_joined)
        {
            let program = self.ranks[index].program.name();
            let report = format!(
                "rank {index} ({program}) exited with code 0 without MPI_Init, which rank {member} has called"
            );
            self.fail(Outcome::failure(1, report), REPORT_DELAY);
        }
    }

    fn fail(&mut self, outcome: Outcome, delay: Duration) {
        self.outcome.get_or_insert(outcome);
        let time = Instant::now() + delay;
        self.ending
            .get_or_insert_with(|| vec![(time + GRACE, Signal::KILL), (time, Signal::TERM)]);
    }

    /// Looks at the first rank of each program, if it has not joined: at what it has loaded while
    /// it runs, and at what it links to once it has ended. One rank alone is right with any MPI.
    fn look_for_another_mpi(&mut self, ended: bool) {
        let mut first = 0;
        for program in &self.job.programs {
            let (index, rank) = (first, &self.ranks[first]);
            first += program.ranks;
            let library = match rank.started.ended {
                _ if rank.has_joined() || self.ranks.len() == 1 => None,
                None => self.inspector.loaded_foreign(rank.started.pid),
                Some(_) if ended && let Ok(path) = program.locate() => {
                    self.inspector.linked_foreign(&program.command(&path))
                }
                Some(_) => None,
            };
            if let Some(library) = library {
                let report = format!(
                    "rank {index} ({}) has loaded another MPI, {}, so each rank is a job of its own\n  \
                     build the program with HT's mpicc, or start it with that MPI's launcher",
                    program.name(),
                    library.display()
                );
                return self.fail(Outcome::failure(1, report), Duration::ZERO);
            }
        }
    }

    /// What every rank is doing.
    fn table(&self) -> String {
        let is_assigned = |program: &Program| program.assignment.is_some();
        if self.job.programs.iter().any(is_assigned) {
            let rows = self.ranks.iter().map(|rank| match rank.is_running() {
                true => format!("  {} runs", rank.program.label(rank.index)),
                false => format!("  {} has exited", rank.program.label(rank.index)),
            });
            return rows.collect::<Vec<_>>().join("\n");
        }
        let activity = |rank: &Rank| match (rank.has_joined(), rank.is_running()) {
            (true, _) => self.monitor.activity(rank.index),
            (false, true) => "has not called MPI_Init".into(),
            (false, false) => "has exited".into(),
        };
        table::render(self.ranks.iter().map(activity))
    }
}

impl Drop for Supervisor<'_> {
    /// Only a job that failed to start still has ranks here.
    fn drop(&mut self) {
        let ranks = self.ranks.iter();
        ranks.clone().for_each(|rank| rank.signal_all(Signal::KILL));
        for rank in ranks.filter(|rank| rank.started.ended.is_none()) {
            process::waitpid(Some(rank.started.pid), WaitOptions::empty()).ok();
        }
    }
}
