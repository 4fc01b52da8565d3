//! What keeps one collective's messages from another's on the same communicator.

use crate::comm::Communicator;
use crate::group::Context;
use crate::shm::IfShm;

/// Names one collective, or one start of a persistent one.
#[derive(Clone, Copy)]
pub struct Tag {
    bits: u32,
    earlier_starts: IfShm<u32>,
}

impl Tag {
    /// This bit goes into no message.
    const PERSISTENT: u32 = 1 << 31;

    #[inline]
    pub(super) fn new(bits: u32) -> Self {
        Self {
            bits,
            earlier_starts: IfShm::new(|| 0),
        }
    }

    /// The tag of the collective that is called now.
    #[inline]
    pub fn next(comm: &Communicator) -> Self {
        Self::new(comm.next_collective_tag())
    }

    /// What goes into its messages.
    #[inline]
    pub(crate) fn number(self) -> u32 {
        self.bits & !Self::PERSISTENT
    }

    /// The context of its messages. The starts of a persistent collective share their number, so
    /// each has a context of its own, and cannot take what a mismatch has left of an earlier one.
    #[inline]
    pub(super) fn context(self, comm: &Communicator) -> Context {
        match self.earlier_starts() {
            0 => comm.context(),
            earlier => comm.context().labelled(&earlier.to_le_bytes()),
        }
    }

    #[inline(always)]
    pub(super) fn earlier_starts(self) -> u32 {
        self.earlier_starts.get().unwrap_or(0)
    }

    #[inline]
    pub(super) fn is_persistent(self) -> bool {
        self.bits & Self::PERSISTENT != 0
    }

    /// The tag of a persistent collective that is made now. Ranks may start several such
    /// collectives in different orders, so these match by the order in which they were made.
    #[inline]
    pub(super) fn of_persistent(comm: &Communicator) -> Self {
        Self::new(comm.next_collective_tag() | Self::PERSISTENT)
    }

    /// The tag of its start that comes after so many `earlier` ones.
    #[inline]
    pub(super) fn after(self, earlier: u32) -> Self {
        Self {
            bits: self.bits,
            earlier_starts: IfShm::new(|| earlier),
        }
    }
}
