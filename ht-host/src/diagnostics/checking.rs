//! What the ranks of a job share about `htrun --check`. The checks themselves are `ht-mpi`'s.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crate::error::{Error, Result};
use crate::region::{ControlBlock, Memory, Stage};

// The values of the job's word, which is 0 until a rank joins.
const OFF: u32 = 1;
const ON: u32 = 2;
const REPORTED: u32 = 3;

/// Why a job with bare-metal nodes is refused.
pub(crate) const ONLY_PROCESSES: &str = "--check, --trace and --stats do not work in a job with \
    bare-metal nodes, whose firmware has none of their code; run the programs as Linux ranks";

/// A rank's part in a job that is checked.
#[derive(Clone, Debug)]
pub struct Checking(Arc<Memory>);

impl Checking {
    /// Checked messages differ from others, so a rank must do as the first to join did.
    pub(crate) fn agree(memory: &Arc<Memory>, rank: usize, checks: bool) -> Result<Option<Self>> {
        let word = memory.checking();
        _ = word.compare_exchange(0, if checks { ON } else { OFF }, SeqCst, SeqCst);
        if checks != is_on(memory) {
            let (here, there) = if checks { ("on", "off") } else { ("off", "on") };
            return Err(Error::JobFailed(format!(
                "check is {here} on rank {rank} but {there} on another; use `htrun --check` for all"
            )));
        }
        Ok(checks.then(|| Self(Arc::clone(memory))))
    }

    /// Whether `rank` has left the job, and will answer nothing more.
    pub fn has_finalized(&self, rank: usize) -> bool {
        ControlBlock::of(&self.0, rank).stage() == Stage::Finalized
    }

    /// Prints a finding, after which the caller ends the job. Several ranks often find one
    /// mistake, so all but the first wait here for that end.
    pub fn report(&self, finding: &str) {
        while self.0.checking().swap(REPORTED, SeqCst) == REPORTED {
            std::thread::park();
        }
        // One write keeps the lines together. If it fails there is no one left to tell.
        _ = std::io::stderr().write_all(finding.as_bytes());
    }
}

pub(crate) fn is_on(memory: &Memory) -> bool {
    matches!(memory.checking().load(SeqCst), ON | REPORTED)
}
