//! Messages of any size over frames: the eager, pipelined and rendezvous protocols.
//!
//! - Up to `eager_limit`, and within the peer's budget, a message goes at once, a fragment at a
//!   time, so that the copies in and out of the region overlap.
//! - Any other is offered. Once a receive accepts it, it flows through fragments or, if both
//!   sides can and that is faster, is copied once by both together.

#[allow(unsafe_code)]
mod buffer;
mod cancel;
#[allow(unsafe_code)]
mod direct;
mod distance;
#[allow(unsafe_code)]
mod piece;
mod receive;
mod record;
mod send;
#[allow(unsafe_code)]
mod short;
mod wire;

use core::time::Duration;

pub use buffer::{Buffer, StaticBuffer};
pub use piece::copy_short;
pub use record::Id;
pub use send::{Mode, TINY};
pub use wire::Envelope;

use crate::storage::{List, Store};
use crate::{Error, Platform, Result, Settings, Stored, Transport};
use distance::Nearness;
use record::{Data, Ending, Queue, Records, State};

/// Pairs messages with receives. It knows only ids and envelopes.
pub trait Matcher {
    /// The waiting receive that should get this message.
    fn find_receive(&mut self, peer: usize, envelope: &Envelope) -> Option<Id>;

    /// Keeps a message for which there is no receive, until [`Messenger::accept`].
    fn hold(&mut self, message: Id, peer: usize, envelope: &Envelope) -> Result<()>;

    /// Drops a receive or a held message, if it has it.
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
struct Peer {
    /// A failure that no operation has reported yet.
    unreported: Ending,
    is_busy: bool,
    nearness: Nearness,
    /// The low bits of the count of frames sent, when a short way last received one.
    run_start: u8,
    /// Sends whose envelopes have not gone; the first may be an eager one, half sent.
    envelopes: Queue,
    /// Accepted sends with data still to go through the ring.
    streams: Queue,
    /// Sends that are being cancelled.
    withdrawing: Queue,
    /// Receives that owe the sender an answer.
    replies: Queue,
    /// Receives that wait for their turn at a single copy.
    pulls: Queue,
    /// The send whose single copy this rank can help with.
    helping: Id,
    /// The eager message that is half received.
    arriving: Id,
    /// Budget used by this rank's sends, what the peer was last seen to have given back, and
    /// what this rank has given back.
    charged: u32,
    refunded: u32,
    released: u32,
    /// Offers that the peer has answered.
    answers: u32,
    /// The peer's count of withdrawals when its offers were last swept.
    swept: u32,
}

impl Peer {
    const NEW: Self = Self {
        envelopes: Queue::EMPTY,
        streams: Queue::EMPTY,
        withdrawing: Queue::EMPTY,
        replies: Queue::EMPTY,
        pulls: Queue::EMPTY,
        helping: Id::NONE,
        arriving: Id::NONE,
        charged: 0,
        refunded: 0,
        released: 0,
        answers: 0,
        swept: 0,
        unreported: Ending::Delivered,
        is_busy: false,
        nearness: Nearness::UNKNOWN,
        run_start: 0,
    };

    fn has_work(&self) -> bool {
        let waits = |queue: Queue| queue.first().is_some();
        waits(self.envelopes)
            || waits(self.streams)
            || waits(self.withdrawing)
            || waits(self.replies)
            || waits(self.pulls)
            || self.helping != Id::NONE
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
    peers: List<Peer>,
    /// The peers with something left to send or copy.
    busy: List<u16>,
    /// The source that [`poll_near`](Self::poll_near) looks at next.
    turn: usize,
    unfinished_detached: usize,
    matcher: M,
    transport: Transport<P>,
    settings: Settings,
    /// The longest single copy that this rank has received since it last offered one.
    pulled: usize,
    /// The latest send to be offered. While it is lent, this rank is in an exchange.
    last_offered: Id,
}

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Starts a rank, which must [`connect`](Self::connect) next.
    #[inline(never)]
    pub fn new(platform: P, settings: &Settings, store: Store, matcher: M) -> Result<Self> {
        let tables = Stored::new(store, platform.layout())?;
        Ok(Self {
            transport: Transport::new(platform, settings, tables)?,
            matcher,
            records: Records::new(store),
            peers: List::new(store),
            busy: List::new(store),
            settings: *settings,
            turn: 0,
            stalled: false,
            unfinished_detached: 0,
            pulled: 0,
            last_offered: Id::NONE,
        })
    }

    /// Waits up to `start_timeout` for the other ranks, if there is a handshake.
    #[inline(never)]
    pub fn connect(&mut self) -> Result<()> {
        let ranks = self.transport.fabric().layout().ranks();
        self.peers.push_copies(ranks, &Peer::NEW)?;
        self.busy.reserve(ranks)?;
        self.transport.clear_cancel_words();
        let timeout = Duration::from_secs(self.settings.start_timeout.into());
        self.transport.connect(timeout)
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

    /// Reads every ring and sends what can be sent. True if anything moved.
    pub fn poll(&mut self) -> bool {
        self.poll_all(Id::NONE)
    }

    fn poll_all(&mut self, until: Id) -> bool {
        self.stalled = false;
        let mut moved = false;
        for index in 0..self.transport.sources() {
            moved |= self.drain(self.transport.source(index), until);
        }
        self.pump_busy() | moved
    }

    /// Like [`poll`](Self::poll), but in constant time: it reads the ring of `peer`, no further
    /// than the end of `until`, and one other ring in turn.
    #[inline]
    pub fn poll_near(&mut self, peer: Option<usize>, until: Option<Id>) -> bool {
        let until = until.unwrap_or(Id::NONE);
        if !B::SHORTCUTS {
            return self.poll_all(until);
        }
        let other = self.next_in_turn().filter(|&other| Some(other) != peer);
        let mut moved = peer.is_some_and(|peer| self.drain(peer, until));
        moved |= other.is_some_and(|other| self.drain(other, until));
        (!self.busy.is_empty() && self.pump_busy()) | moved
    }

    #[inline(always)]
    fn next_in_turn(&mut self) -> Option<usize> {
        let sources = self.transport.sources();
        self.turn = if self.turn + 1 < sources {
            self.turn + 1
        } else {
            0
        };
        (sources > 0).then(|| self.transport.source(self.turn))
    }

    #[inline(never)]
    fn pump_busy(&mut self) -> bool {
        let (mut index, mut moved) = (0, false);
        while let Some(&peer) = self.busy.get(index) {
            moved |= self.pump(peer.into());
            if self.peer(peer.into()).has_work() {
                index += 1;
            } else {
                self.peer(peer.into()).is_busy = false;
                self.busy.swap_remove(index);
            }
        }
        moved
    }

    /// Sends all that `peer` has room for, answers before data.
    fn pump(&mut self, peer: usize) -> bool {
        let mut moved = false;
        loop {
            match self.pump_once(peer) {
                Ok(true) => moved = true,
                Ok(false) | Err(Error::Busy) => return moved,
                Err(error) => {
                    self.fail(peer, error);
                    return true;
                }
            }
        }
    }

    #[inline]
    fn pump_once(&mut self, peer: usize) -> Result<bool> {
        // None of these may keep the next from its turn by being short of room.
        let stuck = |step: Result<bool>| {
            if step == Err(Error::Busy) {
                Ok(false)
            } else {
                step
            }
        };
        Ok(self.settle_withdrawal(peer)
            || stuck(self.send_reply(peer))?
            || B::LENDABLE && (stuck(self.pull(peer))? || self.help(peer))
            || stuck(self.send_envelope(peer))?
            || self.send_stream(peer)?)
    }

    /// Pumps `peer` now, and again on later polls if work is left.
    fn start(&mut self, peer: usize) {
        self.pump(peer);
        if self.peer(peer).has_work() {
            self.mark_busy(peer);
        }
    }

    fn mark_busy(&mut self, peer: usize) {
        if !core::mem::replace(&mut self.peer(peer).is_busy, true) {
            // There is room for every peer.
            let _ = self.busy.push(peer as u16);
        }
    }

    /// Whether the operation has ended, well or badly.
    #[inline]
    pub fn is_done(&self, id: Id) -> bool {
        matches!(self.records[id].state, State::Done(_))
    }

    /// Whether `id` is a send that has not ended.
    pub fn is_sending(&self, id: Id) -> bool {
        use State::{AwaitingFinish, Offered, Queued, SendingEager, Streaming, Withdrawing};
        matches!(
            self.records[id].state,
            Queued | SendingEager | Offered | Withdrawing | Streaming | AwaitingFinish
        )
    }

    /// The message of a send, a held message or a matched receive.
    #[inline]
    pub fn message(&self, id: Id) -> Message {
        let record = &self.records[id];
        Message {
            peer: record.peer.into(),
            envelope: record.envelope,
            length: record.length,
        }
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

    /// How an operation ended: its message, or `None` if it was cancelled.
    /// [`Error::Busy`] if it has not ended.
    #[inline]
    pub fn outcome(&self, id: Id) -> Result<Option<Message>> {
        let message = self.message(id);
        match self.records[id].state {
            State::Done(Ending::Delivered) => Ok(Some(message)),
            State::Done(Ending::Cancelled) => Ok(None),
            State::Done(ending) => Err(self.error_of(ending, message.peer)),
            _ => Err(Error::Busy),
        }
    }

    /// Releases an operation if it has delivered its whole message, and drops its buffer.
    #[inline(always)]
    pub fn release_if_whole(&mut self, id: Id) -> Option<Message> {
        let record = &self.records[id];
        if record.state != State::Done(Ending::Delivered)
            || record.length > record.buffer()?.length()
        {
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
        if self.is_done(id) {
            self.records.remove(id);
        } else if !core::mem::replace(&mut self.records[id].detached, true) {
            self.unfinished_detached += 1;
        }
    }

    /// Whether nothing is left to send, and every released operation has ended.
    pub fn is_idle(&self) -> bool {
        self.busy.is_empty() && self.unfinished_detached == 0
    }

    /// Whether the last [`poll`](Self::poll) left a message in its ring because storage is full.
    pub fn is_stalled(&self) -> bool {
        self.stalled
    }

    /// See [`Transport::begin_sleep`].
    pub fn begin_sleep(&mut self, for_credit: bool) -> u32 {
        self.transport
            .begin_sleep(for_credit || !self.busy.is_empty())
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
            self.unfinished_detached -= 1;
            self.records.remove(id);
        }
    }

    /// Ends all that involves `peer`, and drops what it sent: after a reset that is out of date.
    #[cold]
    fn fail(&mut self, peer: usize, error: Error) {
        let ending = if matches!(error, Error::PeerReset { .. }) {
            Ending::Reset
        } else {
            Ending::LinkDown
        };
        let mut unreported = ending;
        for id in self.records.ids() {
            let record = &mut self.records[id];
            let involved = usize::from(record.peer) == peer || record.peer == record::ANY_PEER;
            if !involved || matches!(record.state, State::Free | State::Done(_)) {
                continue;
            }
            self.matcher.forget(id);
            if matches!(record.data, Data::Held(_)) && !record.claimed {
                self.records.remove(id);
                continue;
            }
            if !record.detached {
                unreported = Ending::Delivered;
            }
            record.peer = peer as u16;
            self.end(id, ending);
        }
        let state = self.peer(peer);
        *state = Peer {
            unreported,
            is_busy: state.is_busy,
            ..Peer::NEW
        };
    }

    /// Fails if the link to `peer` is down, or broke since the last operation on it.
    #[inline]
    pub fn check_link(&mut self, peer: usize) -> Result<()> {
        if self.is_sound(peer) {
            return Ok(());
        }
        self.report_link(peer)
    }

    #[inline(always)]
    fn is_sound(&self, peer: usize) -> bool {
        (self.peers.get(peer)).is_some_and(|state| state.unreported == Ending::Delivered)
            && self.transport.at(peer).is_up()
    }

    #[cold]
    fn report_link(&mut self, peer: usize) -> Result<()> {
        self.transport.check_peer(peer)?;
        let ending = core::mem::replace(&mut self.peer(peer).unreported, Ending::Delivered);
        match self.error_of(ending, peer) {
            Error::Busy => Ok(()),
            error => Err(error),
        }
    }

    #[cold]
    fn error_of(&self, ending: Ending, peer: usize) -> Error {
        match (ending, self.transport.why_down(peer)) {
            (Ending::Reset, _) | (Ending::LinkDown, Error::Busy) => Error::PeerReset { peer },
            (Ending::Aborted, _) => Error::Aborted { peer },
            (_, error) => error,
        }
    }

    #[inline]
    fn peer(&mut self, peer: usize) -> &mut Peer {
        at(&mut self.peers, peer)
    }
}

/// Indexes the peers while other fields are borrowed.
#[cfg_attr(not(target_os = "none"), inline)]
#[cfg_attr(target_os = "none", inline(never))]
fn at(peers: &mut [Peer], peer: usize) -> &mut Peer {
    peers.get_mut(peer).unwrap_or_else(|| crate::broken())
}
