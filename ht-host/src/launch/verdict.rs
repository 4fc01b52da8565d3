//! What a rank's end means for the job.

use std::time::{Duration, Instant};

use super::{Outcome, rank::Rank};
use crate::diagnostics::failure::{CUT_OFF, UNFINALIZED};
use crate::diagnostics::monitor::Monitor;
use crate::os::process::{PANIC_STATUS, exit_status};
use crate::os::signals::describe;
use crate::region::Stage;

/// How long a rank that has failed, or its wrapper, has to exit and so give its status.
const EXIT_DELAY: Duration = Duration::from_millis(250);

pub(super) enum Verdict {
    /// There is nothing to tell yet.
    Pending,
    Finished,
    /// It exited with 0 and never joined, which is right unless another rank does join.
    Absent,
    /// It failed after finalizing, so the others can go on.
    Failed(Outcome),
    Fatal(Outcome),
}

pub(super) fn judge(rank: &Rank, monitor: &Monitor) -> Verdict {
    let Some(ended) = rank.process().ended else {
        return Verdict::Pending;
    };
    if let Some(outcome) = aborted(rank, monitor) {
        return Verdict::Fatal(outcome);
    }
    let stage = monitor.stage(rank.index);
    if rank.started.ended.is_none() && (stage == Stage::Finalized || ended.elapsed() < EXIT_DELAY) {
        return Verdict::Pending;
    }

    let fatal = |status, what: &str, remark: &str| {
        Verdict::Fatal(failure(rank, monitor, status, what, remark))
    };
    let code = rank.status.and_then(|status| status.exit_status());
    let code = code.filter(|&code| code != 0);
    // A wrapper hides the signal. A shell gives 128 plus its number, and a fault leaves a note.
    let status = monitor.status(rank.index);
    let from_shell = code
        .map(|code| code - 128)
        .filter(|signal| (1..32).contains(signal));
    let hidden = from_shell.or(status.fault_signal.filter(|_| stage == Stage::Running));
    let signal = rank.status.and_then(|status| status.terminating_signal());
    if let Some(signal) = signal.or(hidden.filter(|_| rank.wrapped.is_some())) {
        let fault = (status.fault_signal == Some(signal)).then(|| format!("\n  {}", status.note));
        let what = format!("was killed by {}", describe(signal));
        return fatal(128 + signal, &what, &fault.unwrap_or_default());
    }
    let exited = format!("exited with code {}", code.unwrap_or(0));
    match (stage, code) {
        (Stage::Panicked, _) => fatal(code.unwrap_or(PANIC_STATUS), "panicked", ""),
        (Stage::Finalized, None) => Verdict::Finished,
        (Stage::Finalized, Some(code)) => {
            Verdict::Failed(failure(rank, monitor, code, &exited, ""))
        }
        (_, None) if !rank.has_joined() => Verdict::Absent,
        (_, Some(code)) if !rank.has_joined() => fatal(code, &exited, ""),
        (_, None) if rank.wrapped.is_some() => fatal(1, "ended", UNFINALIZED),
        _ => fatal(code.unwrap_or(1), &exited, UNFINALIZED),
    }
}

fn aborted(rank: &Rank, monitor: &Monitor) -> Option<Outcome> {
    match monitor.stage(rank.index) {
        Stage::Aborted(code) => {
            let what = format!("aborted the job with code {code}");
            Some(failure(rank, monitor, code, &what, ""))
        }
        Stage::CutOff(status) => Some(Outcome {
            is_cut_off: true,
            ..failure(rank, monitor, status.into(), "was ended", CUT_OFF)
        }),
        _ => None,
    }
}

fn failure(rank: &Rank, monitor: &Monitor, status: i32, what: &str, remark: &str) -> Outcome {
    let (program, pid) = (rank.program.name(), rank.process().pid);
    let (who, place) = (rank.label(), monitor.place(rank.index));
    let report = format!("{who} ({program}, pid {pid}) {what}{place}{remark}");
    Outcome::failure(exit_status(status), report)
}

/// Finds a rank that has aborted or panicked, and yet does not exit.
#[derive(Default)]
pub(super) struct ExitTimer(Option<(usize, Instant)>);

impl ExitTimer {
    pub fn overdue(&mut self, monitor: &Monitor, ranks: &[Rank]) -> Option<Outcome> {
        let has_failed = |&index: &usize| {
            matches!(monitor.stage(index), Stage::Aborted(_) | Stage::Panicked)
                || monitor.is_unwinding(index)
        };
        let known = self.0.take().filter(|(index, _)| has_failed(index));
        self.0 = known.or_else(|| Some(((0..ranks.len()).find(has_failed)?, Instant::now())));
        let (index, _) = self.0.filter(|(_, since)| since.elapsed() >= EXIT_DELAY)?;
        let panicked = || failure(&ranks[index], monitor, PANIC_STATUS, "panicked", "");
        Some(aborted(&ranks[index], monitor).unwrap_or_else(panicked))
    }
}
