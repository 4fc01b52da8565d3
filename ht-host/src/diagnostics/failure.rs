//! The failure of a job whose ranks supervise each other.

use std::io::{self, Write};
use std::sync::atomic::Ordering::SeqCst;

use super::monitor::Monitor;
use crate::os::process::{PANIC_STATUS, exit_status};
use crate::os::signals::describe;
use crate::region::{Memory, Stage};

pub(crate) const CUT_OFF: &str = ", since a job that it is connected to has failed";
pub(crate) const UNFINALIZED: &str = ", without calling MPI_Finalize";

/// Sets the status with which the ranks of this machine exit, and prints the `report`. False, with
/// neither done, if another failure came first.
pub(crate) fn declare_failure(memory: &Memory, status: i32, report: &str) -> bool {
    let status = exit_status(status).max(1).into();
    let is_first = (memory
        .exit_status()
        .compare_exchange(0, status, SeqCst, SeqCst))
    .is_ok();
    if is_first {
        _ = io::stderr().write_all(format!("HT: {report}\n").as_bytes());
    }
    is_first
}

impl Monitor {
    /// The status and the report, if `rank` has failed. `is_gone` says that its process has ended.
    pub fn failure(&self, rank: usize, is_gone: bool) -> Option<(i32, String)> {
        let (stage, snapshot) = (self.stage(rank), self.status(rank));
        let (status, what, remark) = match (stage, snapshot.fault_signal) {
            (Stage::Finalized, _) => return None,
            (Stage::Aborted(code), _) => (code, format!("aborted the job with code {code}"), ""),
            (Stage::CutOff(status), _) => (status.into(), "was ended".into(), CUT_OFF),
            _ if stage == Stage::Panicked || self.is_unwinding(rank) => {
                (PANIC_STATUS, "panicked".into(), "")
            }
            _ if !is_gone => return None,
            (_, Some(signal)) => (
                128 + signal,
                format!("was killed by {}", describe(signal)),
                "",
            ),
            (_, None) => (1, "ended".into(), UNFINALIZED),
        };
        let fault = (snapshot.fault_signal).map(|_| format!("\n  {}", snapshot.note));
        let (place, fault) = (self.place(rank), fault.unwrap_or_default());
        Some((status, format!("rank {rank} {what}{place}{remark}{fault}")))
    }
}
