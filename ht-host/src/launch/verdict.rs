//! What a rank's end means for the job.

use std::time::{Duration, Instant};

use super::rank::Rank;
use super::{Outcome, Program};
use crate::diagnostics::monitor::Monitor;
use crate::os::{process::exit_status, signals::describe};
use crate::region::Stage;

/// How long a rank that has failed, or its wrapper, has to exit and so give its status.
const EXIT_DELAY: Duration = Duration::from_millis(250);
const UNFINALIZED: &str = ", without calling MPI_Finalize";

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

/// The rank that is being judged.
pub(super) struct Subject<'a> {
    pub index: usize,
    pub rank: &'a Rank,
    pub program: &'a Program,
    pub monitor: &'a Monitor,
}

impl Subject<'_> {
    pub fn judge(&self) -> Verdict {
        let rank = self.rank;
        let Some(ended) = rank.process().ended else {
            return Verdict::Pending;
        };
        if let Some(outcome) = self.aborted() {
            return Verdict::Fatal(outcome);
        }
        let stage = self.monitor.stage(self.index);
        if rank.started.ended.is_none()
            && (stage == Stage::Finalized || ended.elapsed() < EXIT_DELAY)
        {
            return Verdict::Pending;
        }

        let code = rank
            .status
            .and_then(|status| status.exit_status())
            .filter(|&code| code != 0);
        // A wrapper hides the signal. A shell gives 128 plus its number, and a fault leaves a note.
        let status = self.monitor.status(self.index);
        let hidden = code
            .map(|code| code - 128)
            .filter(|signal| (1..32).contains(signal));
        let hidden = hidden
            .or(status.fault_signal.filter(|_| stage == Stage::Running))
            .filter(|_| rank.wrapped.is_some());
        if let Some(signal) = rank
            .status
            .and_then(|status| status.terminating_signal())
            .or(hidden)
        {
            let fault =
                (status.fault_signal == Some(signal)).then(|| format!("\n  {}", status.note));
            let what = format!("was killed by {}", describe(signal));
            return Verdict::Fatal(self.failure(128 + signal, &what, &fault.unwrap_or_default()));
        }
        let exited = format!("exited with code {}", code.unwrap_or(0));
        match (stage, code) {
            (Stage::Panicked, _) => Verdict::Fatal(self.panicked(code)),
            (Stage::Finalized, None) => Verdict::Finished,
            (Stage::Finalized, Some(code)) => Verdict::Failed(self.failure(code, &exited, "")),
            (_, None) if !rank.joined => Verdict::Absent,
            (_, Some(code)) if !rank.joined => Verdict::Fatal(self.failure(code, &exited, "")),
            (_, None) if rank.wrapped.is_some() => {
                Verdict::Fatal(self.failure(1, "ended", UNFINALIZED))
            }
            _ => Verdict::Fatal(self.failure(code.unwrap_or(1), &exited, UNFINALIZED)),
        }
    }

    fn aborted(&self) -> Option<Outcome> {
        let Stage::Aborted(code) = self.monitor.stage(self.index) else {
            return None;
        };
        Some(self.failure(code, &format!("aborted the job with code {code}"), ""))
    }

    fn panicked(&self, code: Option<i32>) -> Outcome {
        self.failure(code.unwrap_or(101), "panicked", "")
    }

    fn failure(&self, status: i32, what: &str, remark: &str) -> Outcome {
        let (index, program, pid) = (self.index, self.program.name(), self.rank.process().pid);
        let (who, place) = (self.program.label(index), self.monitor.place(index));
        Outcome::failure(
            exit_status(status),
            format!("{who} ({program}, pid {pid}) {what}{place}{remark}"),
        )
    }
}

/// Finds a rank that has aborted or panicked, and yet does not exit.
#[derive(Default)]
pub(super) struct ExitTimer(Option<(usize, Instant)>);

impl ExitTimer {
    pub fn overdue(
        &mut self,
        monitor: &Monitor,
        ranks: &[Rank],
        programs: &[Program],
    ) -> Option<Outcome> {
        let has_failed = |&index: &usize| {
            matches!(monitor.stage(index), Stage::Aborted(_) | Stage::Panicked)
                || monitor.is_unwinding(index)
        };
        let known = self.0.take().filter(|(index, _)| has_failed(index));
        self.0 = known.or_else(|| Some(((0..ranks.len()).find(has_failed)?, Instant::now())));
        let (index, _) = self.0.filter(|(_, since)| since.elapsed() >= EXIT_DELAY)?;
        let subject = Subject {
            index,
            rank: &ranks[index],
            program: &programs[ranks[index].program],
            monitor,
        };
        Some(subject.aborted().unwrap_or_else(|| subject.panicked(None)))
    }
}
