//! Whom a message is for or from, within a communicator.

use crate::buffer::RawBuffer;
use crate::comm::Communicator;
use crate::engine::{Engine, Mode, Received, Request};
use crate::group::Peer;
use crate::{Element, Error, ErrorClass, Result};

/// The largest tag.
pub const MAX_TAG: u32 = i32::MAX as u32;

/// Any source, or any tag.
#[derive(Clone, Copy, Debug)]
pub struct Any;

/// The null rank: a send to it or a receive from it ends at once, and moves nothing.
/// `None` means the same, for a neighbour that may not exist.
#[derive(Clone, Copy, Debug)]
pub struct NoRank;

/// Whom to send to: a rank, an `Option` of one, or [`NoRank`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination(Option<usize>);

/// Whom to receive from: a rank, an `Option` of one, [`NoRank`] or [`Any`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source(Option<Option<usize>>);

/// The tag to receive: a number or [`Any`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(Option<u32>);

macro_rules! conversions {
    ($($from:ty => $to:ident: $name:pat => $inner:expr;)*) => {$(
        impl From<$from> for $to {
            #[inline]
            fn from($name: $from) -> Self {
                Self($inner)
            }
        }
    )*};
}

conversions! {
    usize => Destination: rank => Some(rank);
    Option<usize> => Destination: rank => rank;
    NoRank => Destination: _ => None;
    usize => Source: rank => Some(Some(rank));
    Option<usize> => Source: rank => rank.map(Some);
    NoRank => Source: _ => None;
    Any => Source: _ => Some(None);
    u32 => Tag: tag => Some(tag);
    Any => Tag: _ => None;
}

/// What was received, or found by a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    source: Option<usize>,
    tag: u32,
    bytes: usize,
    cancelled: bool,
}

impl Status {
    #[doc(hidden)]
    #[inline]
    pub fn new(comm: &Communicator, received: Received) -> Self {
        let source = received
            .peer
            .and_then(|peer| comm.peers().rank_of_peer(peer));
        Self {
            source,
            tag: received.tag,
            bytes: received.length,
            cancelled: received.cancelled,
        }
    }

    /// The sender's rank, or `None` if nothing was received.
    pub fn source(&self) -> Option<usize> {
        self.source
    }

    /// The message's tag.
    pub fn tag(&self) -> u32 {
        self.tag
    }

    /// The message's size, without padding.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How many `T` it holds, or `None` if that is not a whole number.
    pub fn count<T: Element>(&self) -> Option<usize> {
        let size = T::DATATYPE.size();
        self.bytes
            .is_multiple_of(size)
            .then(|| self.bytes / size.max(1))
    }

    /// Whether the operation was cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled
    }
}

#[inline]
fn world_rank(comm: &Communicator, rank: usize, name: &'static str) -> Result<Peer> {
    if rank < comm.peers().len() {
        Ok(comm.peer(rank))
    } else {
        Err(Error::argument(ErrorClass::Rank, name, rank))
    }
}

#[inline]
fn check_tag(tag: u32) -> Result<u32> {
    if tag <= MAX_TAG {
        Ok(tag)
    } else {
        Err(Error::argument(ErrorClass::Tag, "tag", tag))
    }
}

impl Destination {
    /// Checks it and the tag, and gives the world rank unless it is the null rank.
    #[doc(hidden)]
    #[inline]
    pub fn resolve(self, comm: &Communicator, tag: u32) -> Result<Option<Peer>> {
        check_tag(tag)?;
        self.0
            .map(|rank| world_rank(comm, rank, "destination"))
            .transpose()
    }
}

impl Source {
    /// Checks it and the tag, and gives what to match unless it is the null rank.
    #[doc(hidden)]
    #[inline]
    pub fn resolve(
        self,
        comm: &Communicator,
        tag: Tag,
    ) -> Result<Option<(Option<Peer>, Option<u32>)>> {
        let tag = tag.0.map(check_tag).transpose()?;
        let Some(source) = self.0 else {
            return Ok(None);
        };
        Ok(Some((
            source
                .map(|rank| world_rank(comm, rank, "source"))
                .transpose()?,
            tag,
        )))
    }
}

impl Engine {
    /// Starts a send within `comm`.
    #[inline(always)]
    pub fn start_send(
        &self,
        comm: &Communicator,
        to: Destination,
        tag: u32,
        buffer: RawBuffer,
        mode: Mode,
    ) -> Result<Request> {
        match to.resolve(comm, tag)? {
            Some(peer) => self.isend(peer, comm.context(), tag, buffer, mode),
            None => Ok(Request::ENDED),
        }
    }

    /// Starts a receive within `comm`.
    #[inline(always)]
    pub fn start_receive(
        &self,
        comm: &Communicator,
        from: Source,
        tag: Tag,
        buffer: RawBuffer,
    ) -> Result<Request> {
        match from.resolve(comm, tag)? {
            Some((peer, tag)) => self.irecv(peer, comm.context(), tag, buffer),
            None => Ok(Request::ENDED),
        }
    }
}
