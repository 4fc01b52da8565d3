//! What is known of a message that has come.

use ht_core::internal::Message;

use super::matching;
use crate::group::{Group, Peer};
use crate::{Error, ErrorClass, Result};

/// How an operation ended, or what a probe found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Received {
    /// The other rank, if there was one.
    pub peer: Option<Peer>,
    /// The message's tag.
    pub tag: u32,
    /// The bytes that the buffer took.
    pub length: usize,
    /// The bytes that were sent, which is more if the buffer was too small.
    pub sent_length: usize,
    /// The operation was cancelled, and moved nothing.
    pub cancelled: bool,
}

impl Received {
    /// The end of an operation that had no message.
    pub const NOTHING: Self = Self::empty(false);

    #[inline(always)]
    pub(super) const fn empty(cancelled: bool) -> Self {
        Self {
            peer: None,
            tag: 0,
            length: 0,
            sent_length: 0,
            cancelled,
        }
    }

    #[inline]
    pub(super) fn of(message: Message, room: usize) -> Self {
        Self {
            peer: Some(Peer::of_world_rank(message.peer)),
            tag: matching::tag_of(message.envelope),
            length: message.length.min(room),
            sent_length: message.length,
            cancelled: false,
        }
    }

    /// The sender's rank in `group`.
    #[inline]
    pub fn source_in(&self, group: &Group) -> Option<usize> {
        group.rank_of_peer(self.peer?)
    }

    /// Fails if the message was truncated.
    #[inline]
    pub fn whole(self) -> Result<Self> {
        whole(Ok(self))
    }

    #[cold]
    fn truncation(self) -> Error {
        let cause = "bytes in the message";
        let error = Error::argument(ErrorClass::Truncate, cause, self.sent_length);
        self.peer.map_or(error, |peer| error.with_peer(peer))
    }
}

/// Counts truncation as a failure.
#[cfg_attr(feature = "inlining", inline(always))]
pub(super) fn whole(outcome: Result<Received>) -> Result<Received> {
    match outcome {
        Ok(received) if received.length != received.sent_length => Err(received.truncation()),
        _ => outcome,
    }
}
