//! Lets no process outlive the launcher, even after `SIGKILL`.
//!
//! The launcher is two processes: the watchdog, which the user started, and its child, which
//! supervises the job. Both adopt orphans, and whichever outlives the other ends all below it.

use std::io;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::os::signals::{ORPHANED, Signals};
use crate::os::{process::fork, procfs};

/// Returns in the supervisor. The watchdog exits when that does, with the same status.
pub(super) fn split() -> io::Result<Signals> {
    let signals = Signals::take_over()?;
    let watchdog = process::getpid();
    // `sh -c 'server & exec htrun ...'` hands over children that are not the job's.
    let inherited = has_children().then(|| procfs::children(watchdog));
    adopt_orphans();
    if let Some(supervisor) = fork()? {
        let status = wait_for(supervisor, &signals);
        end_descendants(&inherited.unwrap_or_default());
        std::process::exit(status);
    }
    adopt_orphans();
    process::set_parent_process_death_signal(Some(ORPHANED))?;
    if process::getppid() != Some(watchdog) {
        std::process::exit(1);
    }
    Ok(signals)
}

fn adopt_orphans() {
    // Where the kernel or an emulator refuses, the ranks themselves still die with the launcher.
    process::set_child_subreaper(Some(process::getpid())).ok();
}

fn wait_for(supervisor: Pid, signals: &Signals) -> i32 {
    loop {
        poll(&mut [PollFd::new(&signals.0, PollFlags::IN)], None).ok();
        while let Some(received) = signals.next() {
            if received.signal != Signal::CHILD && !received.from_keyboard {
                process::kill_process(supervisor, received.signal).ok();
            }
        }
        if let Ok(Some((_, status))) = process::waitpid(Some(supervisor), WaitOptions::NOHANG) {
            let signal = status.terminating_signal().unwrap_or(0);
            return status.exit_status().unwrap_or(128 + signal);
        }
    }
}

/// Reaps the dead, and tells whether any child is alive.
fn has_children() -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Kills the children, then those that they leave to this process, and so on.
pub(super) fn end_descendants(spared: &[Pid]) {
    while has_children() {
        let children = procfs::children(process::getpid());
        let targets = children.into_iter().filter(|child| !spared.contains(child));
        let killed = targets.filter(|&child| process::kill_process(child, Signal::KILL).is_ok());
        if killed.count() == 0 {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
