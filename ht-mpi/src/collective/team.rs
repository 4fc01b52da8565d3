//! The ranks of one collective, and the messages between them.

use core::pin::Pin;
use core::task::{self, Poll, ready};

use ht_core::Contents;
use ht_core::Store;

use super::Tag;
use super::failure::Message;
use crate::buffer::RawBuffer;
use crate::comm::Communicator;
use crate::engine::{Engine, Mode};
use crate::group::{Context, Group};
use crate::{Error, ErrorClass, Result};

/// Ranks that run collectives together, one after another.
#[derive(Clone, Copy)]
pub struct Team<'a> {
    engine: &'a Engine,
    comm: &'a Communicator,
    /// Whom messages go to: the members, or the other group of an intercommunicator.
    peers: &'a Group,
    tag: Tag,
}

/// Which way a message goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    In,
    Out,
}

impl<'a> Team<'a> {
    /// The local group of `comm`, for the blocking collective that is called now.
    #[inline]
    pub fn new(engine: &'a Engine, comm: &'a Communicator) -> Self {
        // The standard forbids ranks to order a blocking and a nonblocking collective differently,
        // but other MPIs allow it and programs do it.
        #[cfg(feature = "host")]
        if engine.fabric().layout().contents() == Contents::Zeroed {
            return Self::tagged(engine, comm, Tag::next_blocking(comm));
        }
        Self::tagged(engine, comm, Tag::next(comm))
    }

    /// The local group of `comm`, for the collective that was given `tag`.
    #[inline]
    pub fn tagged(engine: &'a Engine, comm: &'a Communicator, tag: Tag) -> Self {
        Self {
            engine,
            comm,
            peers: comm.group(),
            tag,
        }
    }

    /// The same rank, with messages that go to the other group of an intercommunicator.
    pub(super) fn across(&self) -> Self {
        Self {
            peers: self.comm.peers(),
            ..*self
        }
    }

    /// The same collective, in the local group of another communicator.
    #[cfg(feature = "host")]
    pub(super) fn within(&self, comm: &'a Communicator) -> Self {
        Self::tagged(self.engine, comm, self.tag)
    }

    pub(super) fn engine(&self) -> &'a Engine {
        self.engine
    }

    pub(super) fn comm(&self) -> &'a Communicator {
        self.comm
    }

    pub(super) fn tag(&self) -> Tag {
        self.tag
    }

    pub(super) fn store(&self) -> Store {
        self.engine.store()
    }

    pub(super) fn rank(&self) -> usize {
        self.comm.rank()
    }

    pub(super) fn size(&self) -> usize {
        self.comm.size()
    }

    /// How many ranks messages can go to.
    pub(super) fn peers(&self) -> usize {
        self.peers.len()
    }

    /// Whether every rank of the job is a process, with memory to spare for a faster algorithm.
    #[inline]
    pub(super) fn is_roomy(&self) -> bool {
        cfg!(feature = "host") && self.engine.fabric().layout().contents() == Contents::Zeroed
    }

    /// The most bytes that one round of a reduction may hold: a whole number of `unit`s.
    pub(super) fn piece(&self, unit: usize, shares: usize) -> usize {
        if self.is_roomy() {
            return ((512usize << 10).div_ceil(shares).max(8 << 10) / unit).max(1) * unit;
        }
        // Small cores cannot divide.
        let mut piece = unit;
        while unit <= 256 && (piece + unit - 1) * shares < 256 {
            piece += unit;
        }
        piece
    }

    /// Starts one message. It is given up if the result is dropped.
    pub(super) fn start(&self, way: Way, peer: usize, buffer: RawBuffer) -> Result<Message<'a>> {
        let peer = self.peers.peer(peer);
        #[cfg(test)]
        super::census::note(match way {
            Way::In => super::census::Event::Receive { from: peer.into() },
            Way::Out => super::census::Event::Send { to: peer.into() },
        });
        let context = self.tag.context(self.comm).channel(Context::COLLECTIVE);
        let tag = self.tag.number();
        let request = match way {
            Way::In => self.engine.irecv(Some(peer), context, Some(tag), buffer),
            Way::Out => self
                .engine
                .isend(peer, context, tag, buffer, Mode::Standard),
        }?;
        let message = self.engine.transfer(request);
        #[cfg(feature = "host")]
        let message = Message {
            transfer: message,
            comm: self.comm,
            tag: self.tag,
            peer,
        };
        Ok(message)
    }

    /// Sends or receives one message, which must fill the buffer.
    pub(super) fn pass(&self, way: Way, peer: usize, buffer: RawBuffer) -> Pass<'a> {
        Pass {
            expected: if way == Way::In { buffer.len() } else { 0 },
            peer,
            transfer: self.start(way, peer, buffer),
        }
    }
}

/// A message of [`Team::pass`]. As an `async fn` it would keep its arguments twice.
#[must_use]
pub(super) struct Pass<'a> {
    transfer: Result<Message<'a>>,
    expected: usize,
    peer: usize,
}

impl Future for Pass<'_> {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<()>> {
        let transfer = self.transfer.as_mut().map_err(|error| *error)?;
        let received = ready!(Pin::new(transfer).poll(context))?;
        Poll::Ready(check_length(received.length, self.expected, self.peer))
    }
}

/// Unlike a receive, a collective must be given exactly what it asks for.
pub(super) fn check_length(bytes: usize, expected: usize, peer: usize) -> Result<()> {
    if bytes < expected {
        let cause = "a rank sent less than this rank's count asks for: bytes";
        return Err(Error::argument(ErrorClass::Count, cause, bytes).with_peer(peer));
    }
    Ok(())
}
