//! A program run under `htrun`, or without it.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::process::Command;
use std::time::Duration;

use crate::{Outcome, build, capture, deny_single_copy};

/// A job to run. Each run has an empty working directory, which is removed afterwards.
#[derive(Clone)]
#[must_use = "a job does nothing until it is run"]
pub struct Job {
    ranks: usize,
    launcher_args: Vec<OsString>,
    command: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    stdin: Vec<u8>,
    timeout: Duration,
    single_copy: bool,
    has_launcher: bool,
}

impl Job {
    /// Two ranks of `program`, such as `env!("CARGO_BIN_EXE_name")`.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            ranks: 2,
            launcher_args: Vec::new(),
            command: vec![program.into()],
            env: Vec::new(),
            stdin: Vec::new(),
            timeout: Duration::from_secs(120),
            single_copy: true,
            has_launcher: true,
        }
    }

    /// Two ranks of `tests/c/NAME.c`.
    pub fn c(name: &str) -> Self {
        Self::new(build::c_program(name))
    }

    /// Like [`c`](Self::c), with the program and the library optimised, for a long test.
    pub fn optimised_c(name: &str) -> Self {
        Self::new(build::optimised_c_program(name))
    }

    /// Two ranks of `ht-mpi/examples/NAME`.
    pub fn example(name: &str) -> Self {
        Self::new(build::example(name))
    }

    /// Sets the number of ranks.
    pub fn ranks(mut self, ranks: usize) -> Self {
        self.ranks = ranks;
        self
    }

    /// Adds an argument for the program.
    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.command.push(arg.into());
        self
    }

    /// Adds arguments for `htrun`, or a wrapper such as `valgrind`.
    pub fn launcher_args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.launcher_args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable for the launcher and the ranks.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets the standard input.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Replaces the deadline of two minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Has the kernel deny single copy.
    pub fn without_single_copy(mut self) -> Self {
        self.single_copy = false;
        self
    }

    /// Starts the program as a job of one rank that has no launcher.
    pub fn without_launcher(mut self) -> Self {
        self.has_launcher = false;
        self
    }

    /// The option that spreads it unevenly over as many machines of `tests/cluster/isolated.sh` as
    /// `HT_TEST_MACHINES` says. A job that has options of its own stays on one.
    fn hosts(&self) -> Vec<OsString> {
        let (ranks, third) = (self.ranks, (self.ranks / 3).max(1));
        let hosts = match std::env::var("HT_TEST_MACHINES").as_deref() {
            _ if ranks < 2 || !self.launcher_args.is_empty() => return Vec::new(),
            Ok("3") if ranks > 2 => format!("one:{third},two:{},three:1", ranks - third - 1),
            Ok(_) => format!("one:{},two:{third}", ranks - third),
            Err(_) => return Vec::new(),
        };
        vec!["-H".into(), hosts.into()]
    }

    /// Runs it once, however it ends. Panics at the deadline.
    #[track_caller]
    pub fn run(&self) -> Outcome {
        let directory = tempfile::tempdir().expect("a temporary directory");
        let mut stdin = tempfile::tempfile().expect("a temporary file");
        stdin
            .write_all(&self.stdin)
            .and_then(|()| stdin.rewind())
            .expect("room for the input");

        let mut words = self.command.clone();
        if self.has_launcher {
            let launcher = [
                build::htrun().into(),
                "-n".into(),
                self.ranks.to_string().into(),
            ];
            words = [&launcher[..], &self.hosts(), &self.launcher_args, &words].concat();
        }
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .envs(self.env.iter().cloned())
            .current_dir(&directory)
            .stdin(stdin);
        if self.single_copy {
            capture(&mut command, self.timeout)
        } else {
            let mut outcome = capture(deny_single_copy(&mut command), self.timeout);
            outcome.command += " (single copy denied)";
            outcome
        }
    }

    /// Asserts that it succeeds with single copy allowed, and again with it denied.
    /// Returns the first run.
    #[track_caller]
    pub fn succeeds(&self) -> Outcome {
        let allowed = self.run().succeeded();
        // Links never use it.
        if self.hosts().is_empty() {
            self.clone().without_single_copy().run().succeeded();
        }
        allowed
    }

    /// Asserts that it fails, with each of `phrases` in its standard error.
    #[track_caller]
    pub fn fails_with(&self, phrases: &[&str]) -> Outcome {
        self.run().failed_with(phrases)
    }
}
