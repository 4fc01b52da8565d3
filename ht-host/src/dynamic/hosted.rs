//! The launcher of a program that was started without one. It is a thread of the program.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{Builder, JoinHandle};

use crate::error::{Context, Result};
use crate::guests::{Membership, Roster};
use crate::launch::HostedLauncher;
use crate::os::process::at_exit;
use crate::os::signals::with_signals_blocked;

static LAUNCHERS: Mutex<Vec<(Weak<Membership>, JoinHandle<()>)>> = Mutex::new(Vec::new());

/// Gives the name of its socket. It runs until the rank's job and all that were spawned have ended.
pub(super) fn start_launcher(roster: &Roster) -> Result<String> {
    const ACTION: &str = "start a launcher";
    let builder = Builder::new().name("ht-launcher".into());
    let (name, thread) = with_signals_blocked(|| {
        let launcher = HostedLauncher::new(&roster.memory, &roster.own)?;
        let name = launcher.socket_name();
        builder
            .spawn(|| launcher.run())
            .map(|thread| (name, thread))
    })
    .context(ACTION)?;
    let mut launchers = LAUNCHERS.lock().unwrap_or_else(PoisonError::into_inner);
    launchers.retain(|(_, thread)| !thread.is_finished());
    launchers.push((Arc::downgrade(&roster.own), thread));
    at_exit(await_spawned_jobs);
    Ok(name)
}

/// Spawned ranks die with their launcher, and may have work left when the program has done its own.
fn await_spawned_jobs() {
    let launchers = std::mem::take(&mut *LAUNCHERS.lock().unwrap_or_else(PoisonError::into_inner));
    (launchers.iter().filter_map(|(job, _)| job.upgrade())).for_each(|job| job.end());
    launchers
        .into_iter()
        .for_each(|(_, thread)| _ = thread.join());
}
