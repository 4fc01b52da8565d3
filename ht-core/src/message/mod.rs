//! Messages of any size over frames: the eager, pipelined and rendezvous protocols.
//!
//! - Up to `eager_limit`, and within the peer's budget, a message goes at once, a fragment at a
//!   time, so that the copies in and out of the region overlap.
//! - Any other is announced by a request to send. Once it is cleared, it flows through fragments or, if both
//!   sides can and that is faster, is copied once by both together.

mod arrival;
#[allow(unsafe_code)]
mod buffer;
#[allow(unsafe_code)]
mod bulk;
mod cancel;
mod connect;
mod failure;
#[allow(unsafe_code)]
mod fast_path;
#[cfg(not(target_os = "none"))]
#[allow(unsafe_code)]
mod guests;
mod lent_stream;
#[allow(unsafe_code)]
mod piece;
mod progress;
mod receive;
mod record;
mod scopes;
mod send;
#[allow(unsafe_code)]
mod single_copy;
mod wire;

pub use buffer::Buffer;
pub use record::{Ending, Id};
pub use scopes::Scopes;
pub use send::{Mode, TINY};
pub use single_copy::Transfer;
pub use wire::Envelope;

use crate::error::Failure;
use crate::storage::{Full, List, Store};
use crate::{Fabric, Platform, Settings, Stored, Transport};
use record::{Data, Queue, Records, State, Work};

/// Pairs messages with receives. It knows only ids and envelopes.
pub trait Matcher {
    /// The waiting receive that should get this message.
    fn find_receive(&mut self, peer: usize, envelope: &Envelope) -> Option<Id>;

    /// Keeps a message for which there is no receive, until [`Messenger::receive_claimed`].
    fn keep_unexpected(
        &mut self,
        message: Id,
        peer: usize,
        envelope: &Envelope,
    ) -> Result<(), Full>;

    /// Drops a receive or an unexpected message, if it has it.
    fn forget(&mut self, id: Id);
}

/// What is known of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The other rank.
    pub peer: usize,
    /// What the sender wrote on it.
    pub envelope: Envelope,
    /// Its whole length, of which a receive keeps as much as fits.
    pub length: usize,
}

/// Sends and receives under way with one peer.
// Small cores reach only the first 32 bytes with a byte load.
#[derive(Clone, Copy)]
#[repr(C)]
struct PeerState {
    /// A failure that no operation has reported yet.
    unreported: Option<Failure>,
    is_busy: bool,
    /// By kind of [`Work`].
    queues: [Queue; Work::KINDS],
    /// The send whose single copy this rank can help with.
    helping: Id,
    /// The eager message that is half received.
    arriving: Id,
    /// Budget used by this rank's sends, what the peer was last seen to have given back, and
    /// what this rank has given back.
    charged: u32,
    refunded: u32,
    released: u32,
    /// Rendezvous requests that the peer has answered.
    answers: u32,
    /// The peer's count of cancels when its requests were last swept.
    swept: u32,
}

impl PeerState {
    const NEW: Self = Self {
        queues: [Queue::EMPTY; Work::KINDS],
        helping: Id::NONE,
        arriving: Id::NONE,
        charged: 0,
        refunded: 0,
        released: 0,
        answers: 0,
        swept: 0,
        unreported: None,
        is_busy: false,
    };

    #[inline(always)]
    fn has_work<B: Buffer>(&self) -> bool {
        match B::LENDABLE {
            true => Queue::any(&self.queues) || self.helping != Id::NONE,
            false => Queue::any(&self.queues[..Work::Pull as usize]),
        }
    }

    #[inline(always)]
    fn has_announced_all(&self) -> bool {
        self.queues[Work::Envelope as usize].first().is_none()
    }
}

/// One rank's sends and receives. Only [`connect`](Self::connect) blocks: the rest moves on
/// with each [`poll`](Self::poll).
// Small cores reach the first fields with shorter code.
#[repr(C)]
pub struct Messenger<P, M, B: Buffer> {
    /// A message had to stay in its ring for want of storage.
    stalled: bool,
    records: Records<B>,
    peers: List<PeerState>,
    /// The source that [`poll_near`](Self::poll_near) looks at next.
    turn: usize,
    unfinished_detached: usize,
    /// A released receive was too short for its message. Only hosts note it.
    truncated_detached: bool,
    matcher: M,
    transport: Transport<P>,
    settings: Settings,
    cancelling: Option<cancel::Cancelling<Self>>,
    /// The peers with something left to send or copy, if there are fast paths.
    busy: List<u16>,
    /// The longest single copy that this rank has received since it last began a rendezvous.
    pulled: usize,
    /// The latest rendezvous send. While it is lent, this rank is in an exchange.
    last_rendezvous: Id,
}

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// A rank that must be [started](Self::start) next. It cannot fail, so it can be built in its place.
    #[inline(always)]
    pub fn new(platform: P, settings: &Settings, store: Store, matcher: M) -> Self {
        Self {
            transport: Transport::unstarted(Fabric::new(platform), settings, Stored::empty(store)),
            matcher,
            records: Records::new(store),
            peers: List::new(store),
            busy: List::new(store),
            settings: *settings,
            cancelling: None,
            turn: 0,
            stalled: false,
            unfinished_detached: 0,
            truncated_detached: false,
            pulled: 0,
            last_rendezvous: Id::NONE,
        }
    }

    /// The transport underneath.
    #[inline]
    pub fn transport(&self) -> &Transport<P> {
        &self.transport
    }

    /// The matcher.
    #[inline]
    pub fn matcher(&mut self) -> &mut M {
        &mut self.matcher
    }

    /// Whether `peer` is on another machine.
    #[inline(always)]
    fn is_remote(&self, peer: usize) -> bool {
        self.transport.network_to(peer).is_some()
    }

    /// Whether the operation has ended, well or badly.
    #[inline]
    pub fn is_done(&self, id: Id) -> bool {
        matches!(self.records[id].state, State::Done(_))
    }

    /// Whether `id` is a send that has not ended.
    pub fn is_sending(&self, id: Id) -> bool {
        use State::*;
        matches!(
            self.records[id].state,
            Queued
                | SendingEager
                | AwaitingClear
                | Cancelling
                | Streaming
                | StreamingLent
                | AwaitingFinish
        )
    }

    /// The message of a send, an unexpected message or a matched receive.
    #[inline]
    pub fn message(&self, id: Id) -> Message {
        self.records[id].message()
    }

    /// The rank that an operation waits for, unless any will do.
    #[inline]
    pub fn peer_of(&self, id: Id) -> Option<usize> {
        let peer = self.records[id].peer;
        (peer != record::ANY_PEER).then_some(peer.into())
    }

    /// The buffer of an operation.
    #[inline]
    pub fn buffer(&self, id: Id) -> Option<&B> {
        self.records[id].buffer()
    }

    /// How an operation ended, if it has, with its message and the length of its buffer.
    #[inline(always)]
    pub fn outcome(&self, id: Id) -> Option<(Ending, Message, usize)> {
        let record = &self.records[id];
        let State::Done(ending) = record.state else {
            return None;
        };
        let room = record.buffer().map_or(0, B::length);
        Some((ending, record.message(), room))
    }

    /// Releases an operation if it has delivered its whole message, and drops its buffer.
    #[inline(always)]
    pub fn release_if_whole(&mut self, id: Id) -> Option<Message> {
        let record = &self.records[id];
        let is_delivered = record.state == State::Done(Ending::Delivered);
        if !is_delivered || record.length > record.buffer()?.length() {
            return None;
        }
        let message = self.message(id);
        self.records.vacate(id).data = Data::None;
        Some(message)
    }

    /// Lets go of `id`, and drops its buffer. An operation that has not ended carries on first.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn release(&mut self, id: Id) {
        let record = &mut self.records[id];
        if matches!(record.state, State::Done(_)) {
            self.records.remove(id);
        } else if !core::mem::replace(&mut record.detached, true) {
            self.unfinished_detached += 1;
        }
    }

    /// Whether nothing is left to send, and every released operation has ended.
    pub fn is_idle(&self) -> bool {
        !self.has_work() && self.unfinished_detached == 0
    }

    /// Ids that include every operation under way.
    pub fn ids(&self) -> impl Iterator<Item = Id> + use<P, M, B> {
        self.records.ids()
    }

    /// The messages that have come, or begun to, and that nothing has matched.
    pub fn unexpected(&self) -> impl Iterator<Item = Message> {
        let records = self.records.ids().map(|id| &self.records[id]);
        let waits = |it: &&record::Record<B>| {
            it.state != State::Free && matches!(it.data, Data::Unexpected(_)) && !it.claimed
        };
        records.filter(waits).map(record::Record::message)
    }

    /// Whether a peer has the address of any buffer.
    pub fn has_lent_buffers(&self) -> bool {
        self.records.ids().any(|id| self.records[id].lent)
    }

    /// Whether the last [`poll`](Self::poll) left a message in its ring because storage is full.
    pub fn is_stalled(&self) -> bool {
        self.stalled
    }

    /// See [`Transport::begin_sleep`].
    pub fn begin_sleep(&mut self, for_credit: bool) -> u32 {
        if B::LENDABLE {
            self.stop_streams();
        }
        self.transport.begin_sleep(for_credit || self.has_work())
    }

    /// See [`Transport::end_sleep`].
    pub fn end_sleep(&mut self) {
        self.transport.end_sleep();
    }

    /// See [`Transport::finalize`].
    pub fn finalize(&mut self) {
        self.transport.finalize();
    }

    #[inline]
    fn end(&mut self, id: Id, ending: Ending) {
        let record = &mut self.records[id];
        (record.state, record.lent) = (State::Done(ending), false);
        if record.detached {
            if B::FAST_PATHS && ending == Ending::Delivered {
                let is_short = |buffer: &B| record.length > buffer.length();
                self.truncated_detached |= record.buffer().is_some_and(is_short);
            }
            self.unfinished_detached -= 1;
            self.records.remove(id);
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn peer(&mut self, peer: usize) -> &mut PeerState {
        crate::present(crate::unsplit(self).peers.get_mut(peer))
    }
}
