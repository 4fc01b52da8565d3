//! The status of a request, with the values of the standard ABI (MPI 5.0, section 3.2.5).

use crate::comm::Communicator;
use crate::engine::Received;
use crate::group::Context;

const ANY_SOURCE: i32 = -1;
const ANY_TAG: i32 = -2;

/// How a request ended.
#[derive(Clone, Copy)]
pub struct Status {
    /// The sender's rank.
    pub source: i32,
    /// The message's tag.
    pub tag: i32,
    /// How much was received, read or written.
    pub bytes: u64,
    /// Whether it was cancelled.
    pub cancelled: bool,
}

impl Status {
    /// What the standard calls an empty status.
    pub const EMPTY: Self = Self {
        source: ANY_SOURCE,
        tag: ANY_TAG,
        bytes: 0,
        cancelled: false,
    };
}

/// How to tell a message's source within its communicator.
pub enum Origin {
    /// The call named it.
    Known(i32),
    /// Any rank of the world, which needs no table.
    World,
    /// Any rank of this communicator.
    In(Communicator),
}

impl Origin {
    /// For an operation that receives nothing.
    pub const NONE: Self = Self::Known(ANY_SOURCE);

    /// For a receive from `source` in `comm`.
    #[inline(always)]
    pub fn new(comm: &Communicator, source: i32) -> Self {
        match source {
            ANY_SOURCE if comm.context() == Context::WORLD => Self::World,
            ANY_SOURCE => Self::In(comm.clone()),
            _ => Self::Known(source),
        }
    }

    /// The status of what was `received`.
    #[inline(always)]
    pub fn status(&self, received: &Received) -> Status {
        let rank = |rank: Option<usize>| rank.map_or(ANY_SOURCE, |rank| rank as i32);
        Status {
            source: match self {
                Self::Known(source) => *source,
                Self::World => rank(received.peer.map(usize::from)),
                Self::In(comm) => rank(received.source_in(comm.peers())),
            },
            tag: received.peer.map_or(ANY_TAG, |_| received.tag as i32),
            bytes: received.length as u64,
            cancelled: received.cancelled,
        }
    }
}
