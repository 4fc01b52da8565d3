//! What the ranks of a job may do beyond the base protocol.

use ht_core::Contents;

use super::Engine;

/// Something that needs every rank's part. All ranks of a job agree on each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    /// A rank that gives up an operation of several steps tells the other members.
    Notices,
    /// Collectives may exchange data through slots in the region.
    SharedSlots,
    /// Ranks have memory to spare for faster algorithms.
    LargeScratch,
    /// Blocking and nonblocking collectives count their tags apart, and so may cross.
    SeparateTags,
    /// The ranks that make a communicator from groups tell each other which sessions it is in.
    SharedScopes,
    /// A rank wakes its peers when it finalizes.
    WakesAtExit,
    /// Windows may synchronise by atomic instructions, and have owners carry out accumulates.
    WindowAtomics,
}

impl Engine {
    /// Whether this job has `capability`.
    #[inline(always)]
    pub fn allows(&self, capability: Capability) -> bool {
        use Capability::*;
        match capability {
            // The region's format has these only in the layout that a launcher makes for processes.
            Notices | SharedSlots | LargeScratch | SeparateTags | SharedScopes | WakesAtExit
            | WindowAtomics => {
                cfg!(feature = "shm") && self.fabric.layout().contents() == Contents::Zeroed
            }
        }
    }
}
