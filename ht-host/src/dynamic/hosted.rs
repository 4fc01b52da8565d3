//! The launcher of a program that was started without one. It is a thread of the program.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{Builder, JoinHandle};

use crate::error::{Context, Result};
use crate::guests::{Membership, Roster};
use crate::launch::HostedLauncher;
use crate::os::process::at_exit;
use crate::os::signals::with_signals_blocked;
use crate::region::{ControlBlock, Stage};

static LAUNCHERS: Mutex<Vec<Launcher>> = Mutex::new(Vec::new());

struct Launcher {
    job: Weak<Membership>,
    rank: Weak<Roster>,
    thread: JoinHandle<()>,
}

/// Gives the name of its socket. It runs until the rank's job and all that were spawned have ended.
pub(super) fn start_launcher(roster: &Arc<Roster>) -> Result<String> {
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
    launchers.retain(|launcher| !launcher.thread.is_finished());
    launchers.push(Launcher {
        job: Arc::downgrade(&roster.own),
        rank: Arc::downgrade(roster),
        thread,
    });
    at_exit(await_spawned_jobs);
    Ok(name)
}

/// Spawned ranks die with their launcher, and may have work left when the program has done its own.
fn await_spawned_jobs() {
    let launchers = std::mem::take(&mut *LAUNCHERS.lock().unwrap_or_else(PoisonError::into_inner));
    // Its peers, and so the job, would go on until they saw this process end.
    let deserts = |rank: Arc<Roster>| {
        let stage = ControlBlock::of(&rank.memory, rank.rank).stage();
        rank.own.is_among_peers && stage != Stage::Finalized
    };
    if (launchers.iter().filter_map(|it| it.rank.upgrade())).any(deserts) {
        return;
    }
    (launchers.iter().filter_map(|it| it.job.upgrade())).for_each(|job| job.end());
    (launchers.into_iter()).for_each(|launcher| _ = launcher.thread.join());
}
