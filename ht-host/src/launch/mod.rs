//! Starts ranks as processes and supervises them. `htrun` is a command line for this module.

mod binding;
mod libraries;
mod lines;
mod listener;
mod output;
mod program;
mod rank;
mod supervisor;
mod verdict;
mod watchdog;

use std::io::Write;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use ht_core::{Contents, Layout};
use rustix::process::{Pid, Signal};

pub use binding::Binding;
pub use output::Output;
pub use program::Program;

use crate::diagnostics::{checking::ONLY_PROCESSES, journal::Journal};
use crate::error::{Context, Error, Result};
use crate::handshake::{PROGRAM_VARIABLE, RANK_VARIABLE, SIZE_VARIABLE, SOCKET_VARIABLE};
use crate::named::Assignment;
use crate::options::{CHECK, Options};
use crate::os::{cpus, process::prepare_child, signals::Signals};
use output::{Forwarder, Forwarding, Stream};
use supervisor::Supervisor;

/// How long output may stay unread once the user wants the job gone.
const OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);

/// A job to launch. Rank 0 gets the launcher's standard input.
#[derive(Clone, Debug)]
#[must_use = "a job does nothing until it is run"]
pub struct Job {
    programs: Vec<Program>,
    options: Options,
    binding: Binding,
    output: Output,
    timeout: Option<Duration>,
    journal: Option<Arc<Journal>>,
}

/// How a job ended.
#[derive(Clone, Debug, Default)]
#[must_use = "the job may have failed"]
pub struct Outcome {
    status: u8,
    report: Option<String>,
    /// The user asked for the end, by a signal or a timeout.
    interrupted: bool,
}

impl Outcome {
    const DEADLOCK: u8 = 1;
    /// As `timeout(1)` has it.
    const TIMEOUT: u8 = 124;

    fn failure(status: u8, report: String) -> Self {
        Self {
            status,
            report: Some(report),
            interrupted: false,
        }
    }

    fn interruption(status: u8, report: String) -> Self {
        Self {
            interrupted: true,
            ..Self::failure(status, report)
        }
    }

    /// The exit status: 0, the code of the first rank to fail, or 128 plus the signal that killed
    /// it.
    pub fn status(&self) -> u8 {
        self.status
    }

    /// What went wrong, in a few lines.
    pub fn report(&self) -> Option<&str> {
        self.report.as_deref()
    }

    /// An error with the report, unless the status is 0.
    pub fn into_result(self) -> Result<()> {
        if self.status == 0 {
            Ok(())
        } else {
            Err(Error::JobFailed(self.report.unwrap_or_default()))
        }
    }

    fn add_output_result(&mut self, result: Option<std::io::Result<()>>) {
        if let Some(Err(error)) = result {
            let lines = self
                .report
                .take()
                .into_iter()
                .chain([format!("cannot write the ranks' output: {error}")]);
            self.report = Some(lines.collect::<Vec<_>>().join("\n"));
            self.status = self.status.max(1);
        }
    }
}

impl Job {
    /// A job of these programs, whose ranks are numbered in this order.
    pub fn new(programs: impl IntoIterator<Item = Program>) -> Self {
        Self {
            programs: programs.into_iter().collect(),
            options: Options::default(),
            binding: Binding::default(),
            output: Output::default(),
            timeout: None,
            journal: None,
        }
    }

    /// Gives the ranks settings, which override those in the environment.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Says which CPUs each rank gets.
    pub fn binding(self, binding: Binding) -> Self {
        Self { binding, ..self }
    }

    /// Says what happens to the ranks' output.
    pub fn output(self, output: Output) -> Self {
        Self { output, ..self }
    }

    /// Ends the job, with status 124, if it runs for longer.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self {
            timeout: Some(timeout),
            ..self
        }
    }

    /// Has the ranks record in `journal`, which is for a job of this size.
    pub fn journal(self, journal: Arc<Journal>) -> Self {
        Self {
            journal: Some(journal),
            ..self
        }
    }

    /// The number of ranks.
    pub fn ranks(&self) -> usize {
        self.programs
            .iter()
            .fold(0, |sum, program| sum.saturating_add(program.ranks))
    }

    /// Runs the job to its end. The ranks die with the calling thread; signal handlers and other
    /// children of the process are left alone.
    pub fn run(&self) -> Result<Outcome> {
        let (mut outcome, mut output) = self.supervise(None)?;
        let timeout = if outcome.interrupted {
            OUTPUT_TIMEOUT
        } else {
            Duration::MAX
        };
        outcome.add_output_result(output.finish(timeout));
        Ok(outcome)
    }

    /// Runs the job as the one task of this process, prints its report and returns its status.
    /// It takes over the process's signals, and no descendant outlives it.
    pub fn run_as_htrun(&self) -> Result<u8> {
        let signals = watchdog::split().context("start the supervisor")?;
        let (mut outcome, mut output) = self.supervise(Some(&signals))?;
        // The report comes last, unless whoever reads the output is in no hurry.
        let mut written = output.finish(OUTPUT_TIMEOUT);
        watchdog::end_descendants(&[]);
        if output.line_is_open && outcome.report.is_some() {
            std::io::stderr().write_all(b"\n").ok();
        }
        outcome.report.take().inspect(|report| tell(report));
        while written.is_none() && !outcome.interrupted {
            let is_fatal =
                |signal: &Signal| ![Signal::CHILD, Signal::USR1, Signal::USR2].contains(signal);
            if let Some(signal) = std::iter::from_fn(|| signals.next())
                .map(|received| received.signal)
                .find(is_fatal)
            {
                return Ok(128 + signal.as_raw() as u8);
            }
            written = output.finish(OUTPUT_TIMEOUT / 5);
        }
        outcome.add_output_result(written);
        outcome.report.inspect(|report| tell(report));
        Ok(outcome.status)
    }

    fn supervise(&self, signals: Option<&Signals>) -> Result<(Outcome, Forwarding)> {
        let size = self.ranks();
        self.check_settings()?;
        let located = self
            .programs
            .iter()
            .map(Program::locate)
            .collect::<Result<Vec<_>>>()?;
        let open_files = program::allow_files_for(size)?;
        let cpus = if self.binding == Binding::None {
            Vec::new()
        } else {
            cpus::topology()
        };
        let oversubscribed = size > cpus::usable_cpus();
        let mut supervisor =
            Supervisor::new(&self.programs, signals, oversubscribed).context("listen for ranks")?;
        supervisor.journal = self.journal.as_deref();
        let mut output = Forwarder::new(self.output);

        let programs = self
            .programs
            .iter()
            .enumerate()
            .flat_map(|entry| std::iter::repeat_n(entry, entry.1.ranks));
        for (rank, (index, program)) in programs.enumerate() {
            let mut command = program.command(&located[index]);
            let tag = program
                .assignment
                .as_ref()
                .map_or(rank, |&(first, _)| first);
            if program.assignment.is_none() {
                // A job that a rank of a mixed job starts is no part of that.
                command.env_remove(Assignment::MARK);
            }
            command.envs(self.options.variables());
            command.env(SOCKET_VARIABLE, supervisor.socket_name());
            command
                .env(RANK_VARIABLE, rank.to_string())
                .env(SIZE_VARIABLE, size.to_string());
            command.env(PROGRAM_VARIABLE, index.to_string());
            if rank > 0 {
                command.stdin(Stdio::null());
            }
            // One rank has nothing to be kept apart from, and may be a debugger that wants the
            // terminal.
            if size > 1 || self.output != Output::Lines {
                command.stdout(output.open(tag, Stream::Out).context("make a pipe")?);
                command.stderr(output.open(tag, Stream::Err).context("make a pipe")?);
            }
            prepare_child(
                &mut command,
                &self.binding.place(&cpus, rank, size),
                open_files,
            );
            let child = command.spawn().map_err(|source| Error::Start {
                program: program.name(),
                source,
            })?;
            supervisor.adopt(index, Pid::from_child(&child));
        }
        let output = output.start().context("start the thread for output")?;
        Ok((supervisor.run(self.timeout), output))
    }

    /// So that a mistake is reported once, and not by every rank.
    fn check_settings(&self) -> Result<()> {
        if self.programs.iter().any(|program| program.ranks == 0) {
            return Err(ht_core::Error::BadRankCount { ranks: 0 }.into());
        }
        for program in &self.programs {
            let variables = program
                .variables
                .iter()
                .cloned()
                .chain(self.options.variables());
            let options = Options::default().with_env()?.with_variables(variables)?;
            Layout::new(
                self.ranks(),
                &options.settings(self.ranks())?,
                Contents::Zeroed,
            )?;
            if program.assignment.is_some() && (self.journal.is_some() || options.get(&CHECK) != 0)
            {
                return Err(Error::JobFailed(ONLY_PROCESSES.into()));
            }
        }
        Ok(())
    }
}

/// In one write, so that the ranks' lines do not come between.
fn tell(report: &str) {
    std::io::stderr()
        .write_all(format!("htrun: {report}\n").as_bytes())
        .ok();
}
