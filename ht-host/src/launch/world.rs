//! The ranks of one `MPI_COMM_WORLD`: it admits them, judges their ends, and ends them all.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::events::{Events, Source};
use super::libraries::Inspector;
use super::rank::{Eligibility, Process, Rank};
use super::verdict::{ExitTimer, Verdict, judge};
use super::{Outcome, Program};
use crate::diagnostics::{checking, monitor::Monitor, table};
use crate::guests::{JobEnd, JobId};
use crate::handshake::{Answer, Hello, Welcome};
use crate::os::cpus::usable_cpus;
use crate::os::listener::{Listener, Request};
use crate::os::socket;

/// After a failure, the time that other ranks have to print what they know of it.
const REPORT_DELAY: Duration = Duration::from_millis(100);
/// Between `SIGTERM` and `SIGKILL`.
const GRACE: Duration = Duration::from_millis(300);

pub(super) struct World {
    pub id: JobId,
    pub listener: Listener,
    pub monitor: Monitor,
    pub ranks: Vec<Rank>,
    /// Its ranks are in the launcher's own process, and have not left.
    pub is_hosted: bool,
    /// Its parent has given it up, so how it ends is of no interest.
    pub is_unwanted: bool,
    /// Where its ranks find their parent, if it was spawned.
    pub parent_port: Option<String>,
    events: Events,
    oversubscribed: bool,
    /// Dropped when its ranks have ended, with the socket on which other jobs see that.
    end: Option<(JobEnd, OwnedFd)>,
    /// Ranks with a process that has ended and no verdict yet, in the order of their ending.
    unjudged: Vec<usize>,
    /// The first rank that exited with 0 and never joined.
    absent: Option<usize>,
    exit_timer: ExitTimer,
    started: Instant,
    next_inspection: Duration,
    /// The first failure.
    pub outcome: Option<Outcome>,
    /// Once it is being ended, the signals still to be sent, the last first.
    pub ending: Option<Vec<(Instant, Signal)>>,
}

/// A process that has died meanwhile is noticed by other means.
pub(super) fn answer(connection: &OwnedFd, answer: &Answer, files: &[BorrowedFd<'_>]) {
    if let Err(error) = socket::send(connection, &answer.encode(), files) {
        let reason = format!("the launcher cannot pass the region: {error}");
        socket::send(connection, &Answer::Refused(reason).encode(), &[]).ok();
    }
}

impl World {
    /// One with no ranks yet. With them, the launcher will have `all_ranks`.
    pub fn new(id: JobId, events: &Events, all_ranks: usize) -> io::Result<Self> {
        let owner = process::geteuid().as_raw();
        let refusal = Answer::Refused(format!("the job belongs to user {owner}"));
        let listener = Listener::open("ht-", refusal.encode())?;
        events.add(&listener.events, Source::Listener(id.number))?;
        Ok(Self {
            id,
            listener,
            monitor: Monitor::default(),
            ranks: Vec::new(),
            is_hosted: false,
            is_unwanted: false,
            parent_port: None,
            events: events.clone(),
            oversubscribed: all_ranks > usable_cpus(),
            end: Some(JobEnd::new()?),
            unjudged: Vec::new(),
            absent: None,
            exit_timer: ExitTimer::default(),
            started: Instant::now(),
            next_inspection: Duration::from_millis(50),
            outcome: None,
            ending: None,
        })
    }

    /// Takes charge of the next rank.
    pub fn adopt(&mut self, program: Arc<Program>, pid: Pid) {
        let (job, index) = (self.id.number, self.ranks.len());
        let mut rank = Rank::new(job, index, program, pid);
        (self.events).add_process(&mut rank.started, Source::Started(job, index));
        self.ranks.push(rank);
    }

    pub fn is_running(&self) -> bool {
        let is_hosting = self.is_hosted && self.ending.is_none();
        is_hosting || self.ranks.iter().any(Rank::is_running) || !self.unjudged.is_empty()
    }

    /// How many of its ranks need a CPU.
    pub fn running_ranks(&self) -> usize {
        match self.monitor.memory().filter(|_| self.is_hosted) {
            Some(memory) => memory.layout().ranks(),
            None => self.ranks.iter().filter(|rank| rank.is_running()).count(),
        }
    }

    /// The process of a rank, unless it is one of the launcher's own and has left.
    pub fn process_of(&self, index: usize) -> Option<Pid> {
        let own = self.is_hosted.then(process::getpid);
        self.ranks.get(index).map(|it| it.process().pid).or(own)
    }

    /// Whether it waits for something that has no event.
    pub fn is_hurried(&self) -> bool {
        let is_ending = self.ending.is_some() && self.end.is_some();
        is_ending || !self.unjudged.is_empty() || self.ranks.iter().any(Rank::needs_polling)
    }

    pub fn poll(&mut self, index: usize) {
        self.ranks[index].poll();
        if self.ranks[index].process().ended.is_some() && !self.unjudged.contains(&index) {
            self.unjudged.push(index);
        }
    }

    /// Welcomes the process, or returns the answer that it gets instead.
    pub fn admit(
        &mut self,
        (request, hello): (&Request, Hello),
        journal: Option<BorrowedFd<'_>>,
        inspector: &mut Inspector,
    ) -> Result<(), Answer> {
        let (index, size) = (hello.rank as usize, self.ranks.len());
        let missing = || Answer::Refused(format!("there is no rank {index} in a job of {size}"));
        let rank = self.ranks.get(index).ok_or_else(missing)?;
        match rank.eligibility(request.pid, inspector) {
            Eligibility::Eligible => {}
            Eligibility::Child => return Err(Answer::Alone),
            Eligibility::TooLate => {
                let holder = rank.process().pid;
                return Err(Answer::Refused(format!(
                    "pid {holder} has joined as rank {index} already; a job runs one MPI program for each rank"
                )));
            }
        }
        let ended = || Answer::Refused("the job has ended".into());
        let (_, end) = self.end.as_ref().ok_or_else(ended)?;
        (self.monitor.agree(index, size, &hello.settings)).map_err(Answer::Refused)?;
        let (watched, lifeline) = pipe_with(PipeFlags::CLOEXEC)
            .map_err(|error| Answer::Refused(format!("the launcher has no pipe: {error}")))?;
        if let Some(pid) = request.pid.filter(|&pid| pid != rank.started.pid) {
            let mut wrapped = Process::new(pid);
            (self.events).add_process(&mut wrapped, Source::Wrapped(self.id.number, index));
            self.ranks[index].wrapped = Some(wrapped);
        }
        self.ranks[index].lifeline = Some(lifeline);
        let welcome = Welcome {
            parent_port: self.parent_port.clone(),
            ..Welcome::new(self.id, self.oversubscribed, usable_cpus())
        };
        let region = self.monitor.memory().map(AsFd::as_fd);
        let files = [region, Some(watched.as_fd()), Some(end.as_fd()), journal];
        let files: Vec<_> = files.into_iter().flatten().collect();
        answer(&request.connection, &Answer::Welcome(welcome), &files);
        Ok(())
    }

    /// Does what has come due. Returns true once, when its ranks have ended.
    pub fn advance(&mut self, inspector: &mut Inspector) -> bool {
        for index in 0..self.ranks.len() {
            if self.ranks[index].needs_polling() {
                self.poll(index);
            }
        }
        self.judge_ended();
        if !self.is_running() {
            return self.finish(inspector);
        }
        if let Some(ending) = &mut self.ending {
            if let Some((_, signal)) = ending.pop_if(|(time, _)| *time <= Instant::now()) {
                self.ranks.iter().for_each(|rank| rank.signal_all(signal));
            }
        } else if let Some(outcome) = self.exit_timer.overdue(&self.monitor, &self.ranks) {
            self.fail(outcome, Duration::ZERO);
        } else if self.started.elapsed() >= self.next_inspection {
            self.next_inspection = self.started.elapsed() * 2;
            self.look_for_another_mpi(inspector, false);
        }
        false
    }

    fn finish(&mut self, inspector: &mut Inspector) -> bool {
        let Some(_end) = self.end.take() else {
            return false;
        };
        if self.outcome.is_none() {
            self.look_for_another_mpi(inspector, true);
        }
        let Some(memory) = self.monitor.memory().filter(|_| !self.ranks.is_empty()) else {
            return true;
        };
        if checking::has_findings(memory) {
            let report = "check: the job ran to its end, with the findings above";
            (self.outcome).get_or_insert(Outcome::failure(1, report.into()));
        }
        let status = self.outcome.as_ref().map_or(0, |outcome| outcome.status);
        memory.exit_status().store(status.into(), SeqCst);
        true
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
        let Some(absent) = self.absent.filter(|_| self.ending.is_none()) else {
            return;
        };
        let absent = &self.ranks[absent];
        let member = self.ranks.iter().position(Rank::has_joined);
        let why = match (member, &self.parent_port) {
            _ if absent.has_joined() => return,
            (Some(member), _) => format!("rank {member} has called"),
            (None, Some(_)) => "a spawned program must call".into(),
            (None, None) => return,
        };
        let (who, program) = (absent.label(), absent.program.name());
        let report = format!("{who} ({program}) exited with code 0 without MPI_Init, which {why}");
        self.fail(Outcome::failure(1, report), REPORT_DELAY);
    }

    pub fn fail(&mut self, outcome: Outcome, delay: Duration) {
        self.outcome.get_or_insert(outcome);
        self.stop(delay);
    }

    /// Ends its ranks, after `delay`.
    pub fn stop(&mut self, delay: Duration) {
        let time = Instant::now() + delay;
        self.ending
            .get_or_insert_with(|| vec![(time + GRACE, Signal::KILL), (time, Signal::TERM)]);
    }

    /// Looks at the first rank of each program, if it has not joined: at what it has loaded while
    /// it runs, and at what it links to once it has ended. One rank alone is right with any MPI.
    fn look_for_another_mpi(&mut self, inspector: &mut Inspector, ended: bool) {
        let is_alone = self.ranks.len() == 1 && self.parent_port.is_none();
        let programs = (self.ranks).chunk_by(|a, b| Arc::ptr_eq(&a.program, &b.program));
        let report = programs.map(|ranks| &ranks[0]).find_map(|rank| {
            let program = &rank.program;
            let library = match rank.started.ended {
                _ if rank.has_joined() || is_alone => None,
                None => inspector.loaded_foreign(rank.started.pid),
                Some(_) if ended && let Ok(path) = program.locate() => {
                    inspector.linked_foreign(&program.command(&path))
                }
                Some(_) => None,
            }?;
            Some(format!(
                "{} ({}) has loaded another MPI, {}, so each rank is a job of its own\n  \
                 build the program with HT's mpicc, or start it with that MPI's launcher",
                rank.label(),
                program.name(),
                library.display()
            ))
        });
        if let Some(report) = report {
            self.fail(Outcome::failure(1, report), Duration::ZERO);
        }
    }

    /// What every rank is doing.
    pub fn table(&self) -> String {
        if (self.ranks.iter()).any(|rank| rank.program.assignment.is_some()) {
            let rows = self.ranks.iter().map(|rank| match rank.is_running() {
                true => format!("  {} runs", rank.label()),
                false => format!("  {} has exited", rank.label()),
            });
            return rows.collect::<Vec<_>>().join("\n");
        }
        if let Some(memory) = self.monitor.memory().filter(|_| self.ranks.is_empty()) {
            let ranks = 0..memory.layout().ranks();
            return table::render(ranks.map(|rank| self.monitor.activity(rank)));
        }
        let activity = |rank: &Rank| match (rank.has_joined(), rank.is_running()) {
            (true, _) => self.monitor.activity(rank.index),
            (false, true) => "has not called MPI_Init".into(),
            (false, false) => "has exited".into(),
        };
        let rows = table::render(self.ranks.iter().map(activity));
        match self.ranks.first().filter(|_| self.id.number != 0) {
            Some(first) => format!("job {} ({})\n{rows}", self.id.number, first.program.name()),
            None => rows,
        }
    }
}

impl Drop for World {
    /// Only one that failed to start still has ranks here.
    fn drop(&mut self) {
        let ranks = self.ranks.iter();
        ranks.clone().for_each(|rank| rank.signal_all(Signal::KILL));
        for rank in ranks.filter(|rank| rank.started.ended.is_none()) {
            process::waitpid(Some(rank.started.pid), WaitOptions::empty()).ok();
        }
    }
}
