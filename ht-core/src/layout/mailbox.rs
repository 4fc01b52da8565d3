//! What one rank writes for another: a ring, a credit line and, in a zeroed region, a line in which
//! both claim the chunks of a single copy.

use crate::LINE;

/// The offsets of a mailbox's parts, in the memory that comes with it.
#[derive(Clone, Copy)]
pub(crate) struct Mailbox {
    pub start: usize,
    pub slots: u32,
}

impl Mailbox {
    #[inline(always)]
    pub const fn slot(self, sequence: u32) -> usize {
        self.start + (sequence & (self.slots - 1)) as usize * LINE
    }

    #[inline(always)]
    pub const fn credit(self) -> usize {
        self.start + self.slots as usize * LINE
    }

    pub const fn chunk_claims(self) -> usize {
        self.credit() + LINE
    }
}
