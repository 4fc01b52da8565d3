//! Whom a message is for or from, checked against its communicator.

use crate::comm::Communicator;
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

/// The other end of a send, or of a partitioned receive.
#[derive(Clone, Copy)]
pub struct Address(pub(crate) Option<(Peer, Context, u32)>);

impl Address {
    /// `rank` is the parameter called `name`, and `None` is the null rank.
    #[inline(always)]
    pub fn new(
        comm: &Communicator,
        (rank, name): (Option<impl Number>, &'static str),
        tag: impl Number,
    ) -> Result<Self> {
        let peer = rank.map(|rank| peer(comm, rank, name)).transpose()?;
        let tag = checked_tag(tag)?;
        Ok(Self(peer.map(|peer| (peer, comm.context(), tag))))
    }
}

/// The messages that a receive or a probe matches.
#[derive(Clone, Copy)]
pub struct Pattern(pub(crate) Option<(Option<Peer>, Context, Option<u32>)>);

impl Pattern {
    /// A `source` of `None` is the null rank, and `Some(None)` is any. A `tag` of `None` is any.
    #[inline(always)]
    pub fn new(
        comm: &Communicator,
        source: Option<Option<impl Number>>,
        tag: Option<impl Number>,
    ) -> Result<Self> {
        let tag = tag.map(checked_tag).transpose()?;
        let Some(source) = source else {
            return Ok(Self(None));
        };
        let peer = source.map(|rank| peer(comm, rank, "source")).transpose()?;
        Ok(Self(Some((peer, comm.context(), tag))))
    }
}
