//! What keeps one collective's messages from another's on the same communicator.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::comm::Communicator;
use crate::engine::{Capability, Engine};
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
}

/// The tags for the starts of one persistent collective. Ranks may start several such collectives
/// in different orders, so these match by the order in which they were made.
pub struct Starts {
    bits: u32,
    count: AtomicU32,
}

impl Starts {
    /// Of the persistent collective that is made now.
    #[inline]
    pub fn new(comm: &Communicator) -> Self {
        Self {
            bits: comm.next_collective_tag() | Tag::PERSISTENT,
            count: AtomicU32::new(0),
        }
    }

    /// The tag of the start that is made now.
    #[inline]
    pub fn next(&self, engine: &Engine) -> Tag {
        // One start ends before the next, so they do not race.
        let earlier = self.count.load(Relaxed);
        let counts = engine.allows(Capability::SeparateTags);
        self.count
            .store(earlier.wrapping_add(counts.into()), Relaxed);
        Tag {
            bits: self.bits,
            earlier_starts: IfShm::new(|| earlier),
        }
    }
}
