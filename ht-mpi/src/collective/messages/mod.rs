//! The channel that every job has: messages between the members, on a context of their own.

mod exchange;
mod inter;
#[cfg_attr(not(feature = "shm"), path = "large_scratch/absent.rs")]
mod large_scratch;
#[cfg_attr(not(feature = "shm"), path = "machines/absent.rs")]
mod machines;
mod reduce;
mod scan;
mod tree;

use core::pin::Pin;
use core::task::{self, Poll, ready};

use ht_core::Store;

pub(crate) use exchange::Neighbors;
#[cfg(feature = "shm")]
pub(super) use exchange::between_neighbors;
pub(crate) use inter::{Crosses, Inter};

use super::Tag;
use super::linux::{Watch, blocking_tag};
use super::packed::check_length;
use crate::Result;
use crate::buffer::{Buffer, BufferMut};
use crate::comm::Communicator;
use crate::engine::{Capability, Engine, Mode, Received, Transfer};
use crate::group::{Context, Group, Peer};

/// Ranks that run collectives together, one after another.
#[derive(Clone, Copy)]
pub struct Team<'a> {
    pub(super) engine: &'a Engine,
    pub(super) comm: &'a Communicator,
    /// Whom messages go to: the members, or the other group of an intercommunicator.
    peers: &'a Group,
    pub(super) tag: Tag,
}

/// The memory of a message that goes out, or of one that comes in.
enum Payload<'a> {
    Out(Buffer<'a>),
    In(BufferMut<'a>),
}

impl<'a> Payload<'a> {
    #[inline(always)]
    fn new(buffer: BufferMut<'a>, sends: bool) -> Self {
        match sends {
            true => Self::Out(buffer.into()),
            false => Self::In(buffer),
        }
    }

    /// How many bytes must arrive.
    fn expected(&self) -> usize {
        match self {
            Self::Out(_) => 0,
            Self::In(buffer) => buffer.len(),
        }
    }
}

impl<'a> Team<'a> {
    /// The local group of `comm`, for the blocking collective that is called now.
    #[inline]
    pub(super) fn blocking(engine: &'a Engine, comm: &'a Communicator) -> Self {
        Self::tagged(engine, comm, blocking_tag(engine, comm))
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

    /// The same rank, with messages that go to the other group if there is one.
    fn across(&self) -> Self {
        Self {
            peers: self.comm.peers(),
            ..*self
        }
    }

    fn store(&self) -> Store {
        self.engine.store()
    }

    fn rank(&self) -> usize {
        self.comm.rank()
    }

    fn size(&self) -> usize {
        self.comm.size()
    }

    #[inline]
    fn has_large_scratch(&self) -> bool {
        self.engine.allows(Capability::LargeScratch)
    }

    /// The most bytes that one round of a reduction may hold: a whole number of `unit`s.
    fn piece(&self, unit: usize, shares: usize) -> usize {
        if self.has_large_scratch() {
            return ((512usize << 10).div_ceil(shares).max(8 << 10) / unit).max(1) * unit;
        }
        // Small cores cannot divide.
        let mut piece = unit;
        while unit <= 256 && (piece + unit - 1) * shares < 256 {
            piece += unit;
        }
        piece
    }

    /// The context and tag of the members' notices of this collective.
    #[inline]
    pub(crate) fn address(&self) -> (Context, u32) {
        let context = self.comm.context().channel(Context::COLLECTIVE);
        (context, self.tag.number())
    }

    /// Starts one message.
    fn start(&self, peer: usize, payload: Payload<'a>) -> Result<Message<'a>> {
        #[cfg(test)]
        crate::shm::transfers::note(match payload {
            Payload::In(_) => crate::shm::transfers::Event::Receive { from: peer },
            Payload::Out(_) => crate::shm::transfers::Event::Send { to: peer },
        });
        let (engine, peer, tag) = (self.engine, self.peers.peer(peer), self.tag.number());
        let context = self.tag.context(self.comm).channel(Context::COLLECTIVE);
        let transfer = match payload {
            Payload::In(buffer) => engine.receive((Some(peer), context, Some(tag)), buffer),
            Payload::Out(buffer) => engine.send((peer, context, tag), buffer, Mode::Standard),
        }?;
        let watch = Watch::of_collective(peer, self);
        Ok(Message { transfer, watch })
    }

    /// Sends or receives one message, which must fill the buffer.
    fn pass(&self, peer: usize, payload: Payload<'a>) -> Pass<'a> {
        Pass {
            expected: payload.expected(),
            peer,
            message: self.start(peer, payload),
        }
    }
}

/// A transfer that fails if its peer gives up the operation. It is given up itself if dropped.
#[must_use]
pub(crate) struct Message<'a> {
    transfer: Transfer<'a>,
    watch: Watch,
}

impl<'a> Message<'a> {
    /// It fails at the notice under `address` from `peer`, or else from any rank.
    pub fn new(transfer: Transfer<'a>, peer: Option<Peer>, address: (Context, u32)) -> Self {
        let watch = Watch::new(peer, address);
        Self { transfer, watch }
    }
}

impl Future for Message<'_> {
    type Output = Result<Received>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        let Self { transfer, watch } = self.get_mut();
        watch.poll(transfer, context)
    }
}

/// A message of [`Team::pass`]. As an `async fn` it would keep its arguments twice.
#[must_use]
struct Pass<'a> {
    message: Result<Message<'a>>,
    expected: usize,
    peer: usize,
}

impl Future for Pass<'_> {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<()>> {
        let message = self.message.as_mut().map_err(|error| *error)?;
        let received = ready!(Pin::new(message).poll(context))?;
        Poll::Ready(check_length(received.length, self.expected, self.peer))
    }
}

/// A rank's part in a collective. If it is dropped before it [ends](Self::end) well, by an error, a
/// timeout, a panic or the end of a scope, the members get a notice, and their waits for it fail.
pub(crate) struct Part<'a>(Team<'a>);

impl<'a> Part<'a> {
    #[inline]
    pub fn of(team: &Team<'a>) -> Self {
        Self(*team)
    }

    #[inline(always)]
    pub fn end<T>(self, outcome: Result<T>) -> Result<T> {
        if outcome.is_ok() {
            core::mem::forget(self);
        }
        outcome
    }
}

impl Drop for Part<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.engine.allows(Capability::Notices) {
            self.0.comm.give_notice(self.0.engine, self.0.address());
        }
    }
}
