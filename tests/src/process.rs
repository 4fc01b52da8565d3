//! Runs one command to its end or its deadline, and ends whatever it started.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::time::Duration;
use std::{fmt, thread};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

/// How a command ended, and what it printed.
#[derive(Debug)]
pub struct Outcome {
    /// The command, for messages.
    pub command: String,
    /// Its exit status.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Outcome {
    /// Asserts that it exited with 0.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status.success(), "{self}");
        self
    }

    /// Asserts that it failed, and that its standard error has each of `phrases`.
    #[track_caller]
    pub fn failed_with(self, phrases: &[&str]) -> Self {
        assert!(!self.status.success(), "expected a failure: {self}");
        for phrase in phrases {
            assert!(
                self.stderr.contains(phrase),
                "expected {phrase:?} in stderr: {self}"
            );
        }
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            command,
            status,
            stdout,
            stderr,
        } = self;
        write!(
            f,
            "{command}\n{status}\n--- stdout\n{stdout}--- stderr\n{stderr}"
        )
    }
}

/// Runs `command` in a process group of its own, which is killed afterwards.
///
/// # Panics
/// If it cannot start, or outlasts `timeout`.
#[track_caller]
pub fn capture(command: &mut Command, timeout: Duration) -> Outcome {
    // Files, unlike pipes, never fill up and are not held open by a stray process.
    let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
    let share = |file: &File| file.try_clone().expect("a spare descriptor");
    command
        .stdout(share(&stdout))
        .stderr(share(&stderr))
        .process_group(0);
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => panic!("cannot start {command:?}: {error}"),
    };

    let leader = Pid::from_child(&child);
    let (ended, has_ended) = mpsc::channel();
    let in_time = thread::scope(|scope| {
        scope.spawn(move || {
            // Left unreaped, the leader keeps its group's id from being given to another.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            ended.send(retry_on_intr(|| waitid(WaitId::Pid(leader), options)).is_ok())
        });
        let in_time = has_ended.recv_timeout(timeout).is_ok();
        kill_process_group(leader, Signal::KILL).expect("the group has its leader");
        in_time
    });

    let outcome = Outcome {
        command: format!("{command:?}"),
        status: child.wait().expect("the child is ours"),
        stdout: text_of(stdout),
        stderr: text_of(stderr),
    };
    assert!(in_time, "still running after {timeout:?}: {outcome}");
    outcome
}

fn text_of(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind()
        .and_then(|()| file.read_to_end(&mut bytes))
        .expect("a readable file");
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "still running")]
    fn a_command_that_hangs_fails_at_its_deadline() {
        capture(Command::new("sleep").arg("1000"), Duration::from_millis(50));
    }
}
