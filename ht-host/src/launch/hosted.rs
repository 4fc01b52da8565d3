//! A supervisor for the jobs that a program spawns, inside that program.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};

use super::events::Source;
use super::supervisor::Supervisor;
use super::{Job, tell};
use crate::diagnostics::monitor::Monitor;
use crate::guests::{JobId, Membership};
use crate::os::process::exit_beside_other_threads;
use crate::region::{Memory, Stage};

pub(crate) struct HostedLauncher {
    supervisor: Supervisor,
    _host_ended: OwnedFd,
}

impl HostedLauncher {
    /// For the `job` of this process, whose region is `memory`.
    pub fn new(memory: &Arc<Memory>, job: &Membership) -> io::Result<Self> {
        let open_files = getrlimit(Resource::Nofile);
        // This process cannot vouch for ranks in others, so to them it is an outside launcher.
        let (id, monitor) = match job.is_among_peers {
            true => (JobId::first()?, Monitor::default()),
            false => (job.card.id, Monitor::of(memory)),
        };
        let mut supervisor = Supervisor::new(&Job::default(), id, open_files)?;
        (supervisor.first.monitor, supervisor.first.is_hosted) = (monitor, true);
        let _host_ended = job.watched_end()?;
        supervisor.events.add_once(&_host_ended, Source::Host)?;
        supervisor.output.start()?;
        Ok(Self {
            supervisor,
            _host_ended,
        })
    }

    pub fn socket_name(&self) -> String {
        self.supervisor.first.listener.name.clone()
    }

    /// Returns when the host's job and all that were spawned have ended. A deadlock that the host
    /// has a part in ends the process.
    pub fn run(mut self) {
        let supervisor = &mut self.supervisor;
        let outcome = supervisor.run(None);
        supervisor.output.finish(Duration::MAX);
        // A spawned job's own failure has been told.
        if supervisor.first.ending.is_some() {
            outcome.report.inspect(|report| tell(report));
            if supervisor.first.is_hosted && supervisor.first.monitor.stage(0) == Stage::Running {
                exit_beside_other_threads(outcome.status);
            }
        }
    }
}
