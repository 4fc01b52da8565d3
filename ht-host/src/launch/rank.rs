//! The processes of one rank: the one that was started, and the one that joined. They differ when
//! the program runs under a wrapper such as `sh -c` or `gdb`.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Instant;

use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitOptions, WaitStatus};

use super::{Program, libraries::Inspector};
use crate::os::procfs;

pub(super) struct Process {
    pub pid: Pid,
    /// Readable once the process has ended. Old kernels have none, and are polled.
    pub handle: Option<OwnedFd>,
    pub ended: Option<Instant>,
}

impl Process {
    pub fn new(pid: Pid) -> Self {
        Self {
            pid,
            handle: process::pidfd_open(pid, PidfdFlags::empty()).ok(),
            ended: None,
        }
    }

    pub fn mark_ended(&mut self) {
        self.handle = None;
        self.ended.get_or_insert_with(Instant::now);
    }

    pub fn needs_polling(&self) -> bool {
        self.ended.is_none() && self.handle.is_none()
    }

    /// Signals the process and all below it.
    fn signal_family(&self, signal: Signal) {
        if self.ended.is_none() {
            for member in procfs::family(self.pid) {
                process::kill_process(member, signal).ok();
            }
        }
    }
}

pub(super) struct Rank {
    /// The number of its job.
    job: u32,
    pub index: usize,
    pub program: Arc<Program>,
    pub started: Process,
    pub status: Option<WaitStatus>,
    /// The process that joined, if it is not the one that was started.
    pub wrapped: Option<Process>,
    /// Held for the process that joined, which the kernel kills when this is closed.
    pub lifeline: Option<OwnedFd>,
}

/// What a process that claims a rank is to the job.
pub(super) enum Eligibility {
    Eligible,
    /// It inherited the environment of a rank's program.
    Child,
    /// Another process, or this one, has joined as the rank already.
    TooLate,
}

impl Rank {
    pub fn new(job: u32, index: usize, program: Arc<Program>, pid: Pid) -> Self {
        Self {
            job,
            index,
            program,
            started: Process::new(pid),
            status: None,
            wrapped: None,
            lifeline: None,
        }
    }

    /// What to call it.
    pub fn label(&self) -> String {
        match (self.program.label(self.index), self.job) {
            (label, 0) => label,
            (label, job) => format!("{label} of job {job}"),
        }
    }

    pub fn needs_polling(&self) -> bool {
        self.started.needs_polling() || self.process().needs_polling()
    }

    pub fn has_joined(&self) -> bool {
        self.lifeline.is_some()
    }

    /// The process that joined, or else the one that was started.
    pub fn process(&self) -> &Process {
        self.wrapped.as_ref().unwrap_or(&self.started)
    }

    pub fn is_running(&self) -> bool {
        self.started.ended.is_none() || self.process().ended.is_none()
    }

    pub fn exited(&mut self, status: Option<WaitStatus>) {
        self.status = status;
        self.started.mark_ended();
    }

    /// Notes which of the processes have ended.
    pub fn poll(&mut self) {
        if self.started.ended.is_none() {
            match process::waitpid(Some(self.started.pid), WaitOptions::NOHANG) {
                Ok(Some((_, status))) => self.exited(Some(status)),
                // The program that hosts the launcher ignores SIGCHLD, or reaps children itself.
                Err(Errno::CHILD) => self.exited(None),
                _ => {}
            }
        }
        if let Some(wrapped) = &mut self.wrapped
            && wrapped.needs_polling()
            && process::test_kill_process(wrapped.pid) == Err(Errno::SRCH)
        {
            wrapped.mark_ended();
        }
    }

    pub fn signal_all(&self, signal: Signal) {
        self.started.signal_family(signal);
        if let (Some(wrapped), Some(_)) = (&self.wrapped, self.started.ended) {
            wrapped.signal_family(signal);
        }
    }

    pub fn eligibility(&self, claimant: Option<Pid>, inspector: &mut Inspector) -> Eligibility {
        let open = match self.has_joined() {
            true => Eligibility::TooLate,
            false => Eligibility::Eligible,
        };
        let Some(claimant) = claimant.filter(|&pid| pid != self.started.pid) else {
            return open;
        };
        let mut parents = Vec::new();
        for ancestor in procfs::ancestors(claimant).take_while(|&pid| pid != process::getpid()) {
            parents.push(ancestor);
            if ancestor == self.started.pid {
                break;
            }
        }
        let is_orphan = parents.last() != Some(&self.started.pid);
        if self.has_joined() && (is_orphan || parents.contains(&self.process().pid)) {
            return Eligibility::Child;
        }
        // An MPI program that has yet to join keeps its rank from the programs that it runs, but
        // not from a fork of itself.
        let command = procfs::read(claimant, "cmdline");
        let mut keeps_rank = |&parent: &Pid| {
            procfs::read(parent, "cmdline") != command && inspector.is_mpi_program(parent)
        };
        if !is_orphan && parents.iter().any(&mut keeps_rank) {
            Eligibility::Child
        } else {
            open
        }
    }
}
