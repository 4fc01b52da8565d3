//! Asks a launcher for a new job, whose ranks connect to their parent's port as they start.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::connection::{Connection, await_readable};
use super::{Meanwhile, Port, hosted};
use crate::error::{Context, Error, Result};
use crate::guests::Roster;
use crate::handshake::{self, Answer};
use crate::launch::{Order, Program};
use crate::options::{Options, USE_NETWORK};
use crate::os::socket;
use crate::platform::Host;

/// Longer than a launcher takes to end a job that has failed.
const REPORT_TIME: Duration = Duration::from_secs(2);

/// What a rank needs to spawn.
pub struct Spawner {
    roster: Arc<Roster>,
    options: Options,
    /// The name of the launcher's socket. A job with no launcher starts one at its first spawn.
    launcher: Mutex<Option<String>>,
}

/// A job that is starting. Dropping it ends the job, unless it has been [confirmed](Self::confirm).
#[derive(Debug)]
pub struct Spawning {
    port: Port,
    launcher: OwnedFd,
}

impl Spawner {
    /// For the rank that `host` is.
    pub fn new(host: &Host) -> Self {
        Self {
            roster: Arc::clone(&host.guests.roster),
            options: host.options.clone(),
            launcher: Mutex::new(host.launcher.clone()),
        }
    }

    /// Starts `programs` in this process's environment and directory, and with its settings.
    /// They need a network if their parents are on several machines.
    pub fn spawn(&self, programs: Vec<Program>, need_network: bool) -> Result<Spawning> {
        const ACTION: &str = "ask the launcher for new ranks";
        let (port, mut options) = (Port::open_on_this_machine()?, self.options.clone());
        if need_network {
            options.set(USE_NETWORK.name, "on")?;
        }
        let order = Order::new(programs, &options, port.name())?;
        let name = match &mut *self.launcher.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(name) => name.clone(),
            none => none.insert(hosted::start_launcher(&self.roster)?).clone(),
        };
        let launcher = socket::connect(&name).context(ACTION)?;
        let order = order.to_file().context(ACTION)?;
        socket::send(&launcher, &handshake::spawn_request(), &[order.as_fd()]).context(ACTION)?;

        Ok(Spawning { port, launcher })
    }
}

impl Spawning {
    /// Waits for the new job's leader.
    pub fn accept(&self, meanwhile: Meanwhile<'_>) -> Result<Connection> {
        let alarm = Some(self.launcher.as_fd());
        (self.port.accept_unless(alarm, meanwhile)?).ok_or_else(|| self.report())
    }

    /// The launcher's report if the job has failed, which explains `error`.
    pub fn explain(&self, error: Error) -> Error {
        let mut patience = Some(REPORT_TIME).filter(|_| !matches!(error, Error::GivenUp));
        match await_readable(&[self.launcher.as_fd()], &mut || patience.take()) {
            Ok(_) => self.report(),
            Err(_) => error,
        }
    }

    fn report(&self) -> Error {
        let (packet, _) = socket::receive(&self.launcher).unwrap_or_default();
        Error::Spawn(match Answer::decode(&packet) {
            Ok(Answer::Refused(report)) => report,
            _ => "the launcher has ended".into(),
        })
    }

    /// Says that the job is connected, so that its failure is no longer the spawn's.
    pub fn confirm(self) {
        socket::send(&self.launcher, &handshake::spawn_request(), &[]).ok();
    }
}
