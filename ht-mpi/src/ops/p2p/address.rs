//! Whom a message is for or from, checked against its communicator.

use crate::comm::Communicator;
use crate::engine::{Filter, Label};
use crate::group::{Context, MAX_TAG, Peer};
use crate::{Error, ErrorClass, Result};

/// A rank or a tag, in the integer type that a binding has it in.
pub trait Number: Copy + TryInto<usize> + TryInto<isize> {}

impl<N: Copy + TryInto<usize> + TryInto<isize>> Number for N {}

/// `name` is the rank's parameter, for the error.
#[inline(always)]
fn peer(comm: &Communicator, rank: impl Number, name: &'static str) -> Result<Peer> {
    match rank.try_into() {
        Ok(rank) if rank < comm.peers().len() => Ok(comm.peer(rank)),
        _ => Err(Error::argument(ErrorClass::Rank, name, rank)),
    }
}

#[inline(always)]
fn checked_tag(tag: impl Number) -> Result<u32> {
    match TryInto::<usize>::try_into(tag) {
        Ok(tag) if tag <= MAX_TAG as usize => Ok(tag as u32),
        _ => Err(Error::argument(ErrorClass::Tag, "tag", tag)),
    }
}

// Plain numbers stay in registers where nested options do not.
const NULL_RANK: Peer = Peer::of_world_rank(usize::MAX);
const ANY_RANK: Peer = Peer::of_world_rank(usize::MAX - 1);
const ANY_TAG: u32 = u32::MAX;

/// The other end of a send, or of a partitioned receive.
#[derive(Clone, Copy)]
pub struct Address(Peer, Context, u32);

impl Address {
    /// `rank` is the parameter called `name`, and `None` is the null rank.
    #[inline(always)]
    pub fn new(
        comm: &Communicator,
        (rank, name): (Option<impl Number>, &'static str),
        tag: impl Number,
    ) -> Result<Self> {
        let peer = match rank {
            Some(rank) => peer(comm, rank, name)?,
            None => NULL_RANK,
        };
        Ok(Self(peer, comm.context(), checked_tag(tag)?))
    }

    /// `None` for the null rank.
    #[inline(always)]
    pub(crate) fn get(self) -> Option<Label> {
        (self.0 != NULL_RANK).then_some((self.0, self.1, self.2))
    }
}

/// The messages that a receive or a probe matches.
#[derive(Clone, Copy)]
pub struct Pattern(Peer, Context, u32);

impl Pattern {
    /// A `source` of `None` is the null rank, and `Some(None)` is any. A `tag` of `None` is any.
    #[inline(always)]
    pub fn new(
        comm: &Communicator,
        source: Option<Option<impl Number>>,
        tag: Option<impl Number>,
    ) -> Result<Self> {
        let tag = match tag {
            Some(tag) => checked_tag(tag)?,
            None => ANY_TAG,
        };
        let peer = match source {
            Some(Some(rank)) => peer(comm, rank, "source")?,
            Some(None) => ANY_RANK,
            None => NULL_RANK,
        };
        Ok(Self(peer, comm.context(), tag))
    }

    /// `None` for the null rank.
    #[inline(always)]
    pub(crate) fn get(self) -> Option<Filter> {
        let Self(peer, context, tag) = self;
        let source = (peer != ANY_RANK).then_some(peer);
        let tag = (tag != ANY_TAG).then_some(tag);
        (peer != NULL_RANK).then_some((source, context, tag))
    }
}
