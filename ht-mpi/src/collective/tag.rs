//! What keeps one collective's messages from another's on the same communicator.

#[cfg(feature = "host")]
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::comm::Communicator;
use crate::engine::Engine;
use crate::group::Context;

/// Names one collective, or one start of a persistent one.
#[derive(Clone, Copy, Debug)]
pub struct Tag {
    bits: u32,
    /// Counted only between processes.
    #[cfg(feature = "host")]
    earlier_starts: u32,
}

impl Tag {
    #[cfg(feature = "host")]
    const BLOCKING: u32 = 1 << 30;
    /// This bit goes into no message.
    const PERSISTENT: u32 = 1 << 31;

    #[inline]
    const fn new(bits: u32) -> Self {
        Self {
            bits,
            #[cfg(feature = "host")]
            earlier_starts: 0,
        }
    }

    /// The tag of the collective that is called now.
    #[inline]
    pub fn next(comm: &Communicator) -> Self {
        Self::new(comm.next_collective_tag())
    }

    /// The same for a blocking collective between processes, where those are counted apart.
    #[cfg(feature = "host")]
    #[inline]
    pub(super) fn next_blocking(comm: &Communicator) -> Self {
        Self::new(Self::BLOCKING | comm.next_blocking_tag())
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
        #[cfg(feature = "host")]
        if self.is_restart() {
            return comm.context().labelled(&self.earlier_starts.to_le_bytes());
        }
        comm.context()
    }

    #[inline]
    pub(super) fn is_persistent(self) -> bool {
        self.bits & Self::PERSISTENT != 0
    }

    #[cfg(feature = "host")]
    #[inline]
    pub(super) fn is_restart(self) -> bool {
        self.earlier_starts != 0
    }

    #[cfg(feature = "host")]
    #[inline]
    pub(super) fn is_blocking(self) -> bool {
        self.bits & Self::BLOCKING != 0
    }
}

/// The tags for the starts of one persistent collective.
pub struct Starts {
    first: Tag,
    #[cfg(feature = "host")]
    count: AtomicU32,
}

impl Starts {
    /// Of the persistent collective that is made now.
    #[inline]
    pub fn new(comm: &Communicator) -> Self {
        Self {
            first: Tag::new(comm.next_collective_tag() | Tag::PERSISTENT),
            #[cfg(feature = "host")]
            count: AtomicU32::new(0),
        }
    }

    /// The tag of the start that is made now.
    #[inline]
    pub fn next(&self, _engine: &Engine) -> Tag {
        #[cfg(feature = "host")]
        if _engine.fabric().layout().contents() == ht_core::Contents::Zeroed {
            return Tag {
                earlier_starts: self.count.fetch_add(1, Relaxed),
                ..self.first
            };
        }
        self.first
    }
}
