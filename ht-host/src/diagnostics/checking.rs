//! What the ranks of a job share about `htrun --check`. The checks themselves are `ht-mpi`'s.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crate::error::{Error, Result};
use crate::options::{CHECK, CHECK_GO_ON, CHECK_SKIP, Options};
use crate::region::Memory;

// The values of the job's word, which is 0 until a rank joins.
const OFF: u32 = 1;
const ON: u32 = 2;
/// A rank is ending the job with a finding.
const REPORTED: u32 = 3;
/// A rank has gone on after a finding.
const FOUND: u32 = 4;

/// A class of finding, which the setting `check_skip` can leave out. It names them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// Types that do not match.
    Types,
    /// Collectives whose ranks disagree.
    Collectives,
    /// Sends that end only if they are buffered.
    Buffering,
    /// Buffers that are used while an operation has them.
    Buffers,
    /// One-sided accesses that conflict.
    Conflicts,
    /// What is left at `MPI_Finalize`.
    Leftovers,
}

/// Why a job with bare-metal nodes is refused.
pub(crate) const ONLY_PROCESSES: &str = "--check, --trace and --stats do not work in a job with \
    bare-metal nodes, whose firmware has none of their code; run the programs as Linux ranks";

/// A rank's part in a job that is checked.
#[derive(Clone, Debug)]
pub struct Checking {
    memory: Arc<Memory>,
    /// A bit for each [`Finding`].
    skipped: u64,
    goes_on: bool,
}

impl Checking {
    /// Checked messages differ from others, so a rank must do as the first to join did.
    pub(crate) fn agree(
        memory: &Arc<Memory>,
        rank: usize,
        options: &Options,
    ) -> Result<Option<Self>> {
        let checks = options.get(&CHECK) != 0;
        let word = memory.checking();
        _ = word.compare_exchange(0, if checks { ON } else { OFF }, SeqCst, SeqCst);
        if checks != is_on(memory) {
            let (here, there) = if checks { ("on", "off") } else { ("off", "on") };
            return Err(Error::JobFailed(format!(
                "check is {here} on rank {rank} but {there} on another; use `htrun --check` for all"
            )));
        }
        Ok(checks.then(|| Self {
            memory: Arc::clone(memory),
            skipped: options.get(&CHECK_SKIP),
            goes_on: options.get(&CHECK_GO_ON) != 0,
        }))
    }

    /// Whether the user wants to hear of this class.
    pub fn looks_for(&self, class: Finding) -> bool {
        self.skipped >> class as u32 & 1 == 0
    }

    /// Whether a finding leaves the job running.
    pub fn goes_on(&self) -> bool {
        self.goes_on
    }

    /// Prints a finding after which the job goes on. The launcher fails it at its end.
    pub fn note(&self, finding: &str) {
        _ = (self.memory.checking()).compare_exchange(ON, FOUND, SeqCst, SeqCst);
        print(finding);
    }

    /// Prints a finding, after which the caller ends the job. Several ranks often find one
    /// mistake, so all but the first wait here for that end.
    pub fn report(&self, finding: &str) {
        while self.memory.checking().swap(REPORTED, SeqCst) == REPORTED {
            std::thread::park();
        }
        print(finding);
    }
}

/// One write keeps the lines together. If it fails there is no one left to tell.
fn print(finding: &str) {
    _ = std::io::stderr().write_all(finding.as_bytes());
}

pub(crate) fn is_on(memory: &Memory) -> bool {
    matches!(memory.checking().load(SeqCst), ON | REPORTED | FOUND)
}

pub(crate) fn has_findings(memory: &Memory) -> bool {
    memory.checking().load(SeqCst) == FOUND
}
