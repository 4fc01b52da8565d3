//! What keeps one collective's messages from another's on the same communicator.

use super::linux::{Restart, Restarts};
use crate::comm::Communicator;
use crate::engine::Engine;

/// Names one collective, or one start of a persistent one.
#[derive(Clone, Copy, Debug)]
pub struct Tag {
    bits: u32,
    pub(super) restart: Restart,
}

impl Tag {
    /// This bit goes into no message.
    const PERSISTENT: u32 = 1 << 31;

    #[inline]
    pub(super) fn new(bits: u32) -> Self {
        let restart = Restart::default();
        Self { bits, restart }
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

    #[inline]
    pub(super) fn is_persistent(self) -> bool {
        self.bits & Self::PERSISTENT != 0
    }
}

/// The tags for the starts of one persistent collective. Ranks may start several such collectives
/// in different orders, so these match by the order in which they were made.
pub struct Starts {
    bits: u32,
    restarts: Restarts,
}

impl Starts {
    /// Of the persistent collective that is made now.
    #[inline]
    pub fn new(comm: &Communicator) -> Self {
        Self {
            bits: comm.next_collective_tag() | Tag::PERSISTENT,
            restarts: Restarts::default(),
        }
    }

    /// The tag of the start that is made now.
    #[inline]
    pub fn next(&self, engine: &Engine) -> Tag {
        let (bits, restart) = (self.bits, self.restarts.next(engine));
        Tag { bits, restart }
    }
}
