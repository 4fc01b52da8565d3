//! Starts ranks as processes and supervises them. `htrun` is a command line for this module.

mod events;
mod hosted;
mod libraries;
mod lines;
mod order;
mod output;
mod output_files;
mod placement;
mod program;
mod rank;
mod start;
mod supervisor;
mod verdict;
mod watchdog;
mod world;

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use ht_core::{Contents, Layout};
use rustix::process::Signal;

pub(crate) use hosted::HostedLauncher;
pub(crate) use order::Order;
pub use output::Output;
pub use output_files::OutputFile;
pub use placement::{Binding, Mapping, Placement, Unit};
pub use program::Program;

use crate::diagnostics::{checking::ONLY_PROCESSES, journal::Journal};
use crate::error::{Context, Error, Result};
use crate::guests::JobId;
use crate::options::{CHECK, Options};
use crate::os::signals::{Received, Signals};
use events::Source;
use output::Forwarding;
use supervisor::Supervisor;

/// How long output may stay unread once the user wants the job gone.
const OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);

/// A job to launch. Rank 0 gets the launcher's standard input.
#[derive(Clone, Debug, Default)]
#[must_use = "a job does nothing until it is run"]
pub struct Job {
    /// Their ranks are numbered in this order.
    pub programs: Vec<Program>,
    /// The ranks' settings, which override those in the environment.
    pub options: Options,
    /// Which CPUs each rank gets.
    pub placement: Placement,
    /// What happens to the ranks' output.
    pub output: Output,
    /// Where their standard output and their standard error are kept.
    pub output_files: [Option<OutputFile>; 2],
    /// The job is ended, with status 124, if it runs for longer.
    pub timeout: Option<Duration>,
    /// Where the ranks record. It is for a job of this size.
    pub journal: Option<Arc<Journal>>,
}

/// How a job ended.
#[derive(Clone, Debug, Default)]
#[must_use = "the job may have failed"]
pub struct Outcome {
    /// The exit status: 0, the code of the first rank to fail, or 128 plus the signal that killed
    /// it.
    pub status: u8,
    /// What went wrong, in a few lines.
    pub report: Option<String>,
    /// The user asked for the end, by a signal or a timeout.
    interrupted: bool,
    /// The cause is the failure of another job.
    is_cut_off: bool,
}

impl Outcome {
    const DEADLOCK: u8 = 1;
    /// As `timeout(1)` has it.
    const TIMEOUT: u8 = 124;

    fn failure(status: u8, report: String) -> Self {
        Self {
            status,
            report: Some(report),
            ..Self::default()
        }
    }

    fn interruption(status: u8, report: String) -> Self {
        Self {
            interrupted: true,
            ..Self::failure(status, report)
        }
    }

    /// An error with the report, unless the status is 0.
    pub fn into_result(self) -> Result<()> {
        match self.status {
            0 => Ok(()),
            _ => Err(Error::JobFailed(self.report.unwrap_or_default())),
        }
    }

    fn add_output_result(&mut self, result: Option<std::io::Result<()>>) {
        if let Some(Err(error)) = result {
            let earlier = self.report.take().map_or_else(String::new, |it| it + "\n");
            self.report = Some(format!("{earlier}cannot write the ranks' output: {error}"));
            self.status = self.status.max(1);
        }
    }
}

impl Job {
    /// A job of these programs, with the defaults for all else.
    pub fn new(programs: impl IntoIterator<Item = Program>) -> Self {
        Self {
            programs: programs.into_iter().collect(),
            ..Self::default()
        }
    }

    /// The number of ranks.
    pub fn ranks(&self) -> usize {
        let counts = self.programs.iter().map(|program| program.ranks);
        counts.fold(0, usize::saturating_add)
    }

    /// Runs the job to its end. The ranks die with the calling thread; signal handlers and other
    /// children of the process are left alone.
    pub fn run(&self) -> Result<Outcome> {
        let (mut outcome, mut output) = self.supervise(None)?;
        let timeout = match outcome.interrupted {
            true => OUTPUT_TIMEOUT,
            false => Duration::MAX,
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
            while let Some(Received { signal, .. }) = signals.next() {
                if ![Signal::CHILD, Signal::USR1, Signal::USR2].contains(&signal) {
                    return Ok(128 + signal.as_raw() as u8);
                }
            }
            written = output.finish(OUTPUT_TIMEOUT / 5);
        }
        outcome.add_output_result(written);
        outcome.report.inspect(|report| tell(report));
        Ok(outcome.status)
    }

    fn supervise(&self, signals: Option<&Signals>) -> Result<(Outcome, Forwarding)> {
        self.check_settings()?;
        let paths = self.output_files.iter().flatten().map(|it| it.paths.len());
        let open_files = program::allow_files_for(self.ranks(), paths.sum())?;
        let prepare = || {
            let supervisor = Supervisor::new(self, JobId::first()?, open_files)?;
            let listen = |signals: &Signals| supervisor.events.add(&signals.0, Source::Signals);
            signals.map(listen).transpose().map(|_| supervisor)
        };
        let mut supervisor = prepare().context("listen for ranks")?;
        let Supervisor { first, output, .. } = &mut supervisor;
        start::start_ranks(self, first, output, open_files)?;
        output.start().context("start the thread for output")?;
        Ok((supervisor.run(signals), supervisor.output))
    }

    /// Checks its size and its settings, so that a mistake is reported once, and not by every rank.
    pub fn check_settings(&self) -> Result<()> {
        if self.programs.iter().any(|program| program.ranks == 0) {
            return Err(ht_core::Error::BadRankCount { ranks: 0 }.into());
        }
        let ranks = self.ranks();
        for program in &self.programs {
            let own = program.variables.iter().cloned();
            let variables = own.chain(self.options.variables());
            let options = Options::default().with_env()?.with_variables(variables)?;
            Layout::new(ranks, &options.settings(ranks)?, Contents::Zeroed)?;
            let is_observed = self.journal.is_some() || options.get(&CHECK) != 0;
            if program.assignment.is_some() && is_observed {
                return Err(Error::JobFailed(ONLY_PROCESSES.into()));
            }
        }
        Ok(())
    }
}

/// In one write, so that the ranks' lines do not come between.
fn tell(report: &str) {
    _ = std::io::stderr().write_all(format!("htrun: {report}\n").as_bytes());
}
