//! The table of operations under way, and queues that run through it.

use core::ops::{Index, IndexMut};

use super::{Buffer, Envelope, Message, Mode};
use crate::error::Failure;
use crate::present;
use crate::storage::{Full, List, Store};

pub(super) const ANY_PEER: u16 = u16::MAX;

/// Names a send, a receive or an unexpected message. Ids are small, and are used again after release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id(pub u32);

impl Id {
    /// Names nothing.
    pub const NONE: Self = Self(u32::MAX);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Free,
    /// A send with [`Work::Envelope`]: nothing sent yet, or part of an eager message.
    Queued,
    SendingEager,
    /// A send that waits for an answer; while it is being cancelled it has [`Work::Cancel`].
    AwaitingClear,
    Cancelling,
    /// A send with [`Work::Stream`].
    Streaming,
    /// The same, and it claims each piece.
    StreamingLent,
    /// A send that waits for the end of the single copy.
    AwaitingFinish,
    /// A receive that the matcher has.
    Posted,
    /// An eager message that has all come, and a rendezvous request, that wait for a receive.
    UnexpectedEager,
    UnexpectedRequest,
    /// A rendezvous request with [`Work::Reply`], matched by a probe.
    Claiming,
    /// A receive with [`Work::Reply`] or [`Work::Pull`] that has not told the sender yet.
    Clearing,
    /// The first receive with [`Work::Pull`]: copying, then waiting for room to say that it is over.
    Pulling,
    Finishing,
    /// The first receive with [`Work::Pull`], while it gets claimed pieces.
    ReceivingLent,
    /// A receive or unexpected message that waits for pieces.
    Receiving,
    Done(Ending),
}

/// How an operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Its message has gone, or come.
    Delivered,
    /// It moved nothing.
    Cancelled,
    /// It may have moved a part.
    Failed(Failure),
}

/// What an operation waits in one of its peer's queues for.
#[derive(Clone, Copy)]
pub(super) enum Work {
    /// A send's envelope has not gone. The first may be an eager one, half sent.
    Envelope,
    /// A cleared send has data still to go through the ring.
    Stream,
    /// A receive owes the sender an answer.
    Reply,
    /// A send is being cancelled.
    Cancel,
    /// A receive waits for its turn at a single copy.
    Pull,
}

impl Work {
    pub const KINDS: usize = Self::Pull as usize + 1;
}

pub(super) enum Data<B> {
    /// The buffer was given up: a send aborts, and a receive drops what comes.
    None,
    User(B),
    Unexpected(List<u8>),
}

// Small cores reach only the first 32 bytes with a byte load.
#[repr(C)]
pub(super) struct Record<B> {
    pub peer: u16,
    pub state: State,
    pub mode: Mode,
    /// The request has been matched.
    pub claimed: bool,
    /// The peer has the buffer's address.
    pub lent: bool,
    pub detached: bool,
    previous: Id,
    next: Id,
    pub envelope: Envelope,
    /// The budget that an unexpected message uses, or since when a lent stream has been idle.
    pub charge: u32,
    pub data: Data<B>,
    pub length: usize,
    /// Pieces have covered the bytes before `cursor`, and are to cover those before `end`.
    pub cursor: usize,
    pub end: usize,
    /// A single copy covers the bytes from `end` to `copy_end`, with the peer's buffer at `address`.
    pub copy_end: usize,
    pub address: u64,
    /// The id of the peer's side.
    pub remote: u32,
    /// By state: a rendezvous request's cancel word, the claims that a cancel waits for, a single
    /// copy's generation, or a lent stream's claims word.
    pub number: u32,
}

impl<B> Record<B> {
    #[inline(always)]
    const fn new(state: State, peer: u16, data: Data<B>) -> Self {
        Self {
            previous: Id::NONE,
            next: Id::NONE,
            state,
            peer,
            mode: Mode::Standard,
            claimed: false,
            lent: false,
            detached: false,
            envelope: Envelope([0; 3]),
            data,
            length: 0,
            cursor: 0,
            end: 0,
            copy_end: 0,
            address: 0,
            remote: Id::NONE.0,
            number: 0,
            charge: 0,
        }
    }

    #[cold]
    #[inline(never)]
    fn drop_data(&mut self) {
        self.data = Data::None;
    }

    #[inline(always)]
    pub fn message(&self) -> Message {
        Message {
            peer: self.peer.into(),
            envelope: self.envelope,
            length: self.length,
        }
    }

    #[inline]
    pub fn buffer(&self) -> Option<&B> {
        match &self.data {
            Data::User(buffer) => Some(buffer),
            _ => None,
        }
    }
}

pub(super) struct Records<B: Buffer> {
    table: List<Record<B>>,
    free: Id,
}

impl<B: Buffer> Records<B> {
    pub const fn new(store: Store) -> Self {
        Self {
            table: List::new(store),
            free: Id::NONE,
        }
    }

    pub fn store(&self) -> Store {
        self.table.store()
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = Id> + use<B> {
        (0..self.table.len() as u32).map(Id)
    }

    /// The record that a peer names, if it is that peer's.
    #[inline]
    pub fn named_by(&mut self, peer: usize, id: Id) -> Option<&mut Record<B>> {
        let record = self.table.get_mut(id.0 as usize);
        record.filter(|record| usize::from(record.peer) == peer)
    }

    /// The id that [`insert`](Self::insert) gives next, if it needs no memory.
    #[inline(always)]
    pub fn vacancy(&self) -> Option<Id> {
        ((self.free.0 as usize) < self.table.len()).then_some(self.free)
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn insert(&mut self, state: State, peer: u16, data: Data<B>) -> Result<Id, Full> {
        let record = Record::new(state, peer, data);
        if let Some(place) = self.table.get_mut(self.free.0 as usize) {
            let next = core::mem::replace(place, record).next;
            return Ok(core::mem::replace(&mut self.free, next));
        }
        let index = u32::try_from(self.table.len()).ok();
        let id = Id(index.filter(|&index| index < 1 << 30).ok_or(Full)?);
        self.table.push(record).map(|()| id)
    }

    /// Field by field, since a whole record would be built on the stack and copied.
    #[inline(always)]
    pub fn fill_vacancy(&mut self, state: State, peer: u16, data: impl FnOnce() -> Data<B>) -> Id {
        let id = self.free;
        let place = present(self.table.get_mut(id.0 as usize));
        self.free = place.next;
        (place.peer, place.state) = (peer, state);
        (place.mode, place.claimed) = (Mode::Standard, false);
        (place.lent, place.detached) = (false, false);
        (place.envelope, place.charge) = (Envelope([0; 3]), 0);
        (place.length, place.cursor, place.end, place.copy_end) = (0, 0, 0, 0);
        (place.address, place.remote, place.number) = (0, Id::NONE.0, 0);
        if B::FAST_PATHS && !matches!(place.data, Data::None) {
            place.drop_data();
        }
        core::mem::forget(core::mem::replace(&mut place.data, data()));
        id
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn remove(&mut self, id: Id) {
        self.vacate(id).data = Data::None;
    }

    /// Frees a record, which keeps its data until it is used again.
    #[inline(always)]
    pub fn vacate(&mut self, id: Id) -> &mut Record<B> {
        let next = core::mem::replace(&mut self.free, id);
        let record = &mut self[id];
        (record.state, record.next) = (State::Free, next);
        record
    }
}

impl<B: Buffer> Drop for Records<B> {
    fn drop(&mut self) {
        let records = self.table.iter_mut();
        for record in records.filter(|record| B::LENDABLE && record.lent) {
            core::mem::forget(core::mem::replace(&mut record.data, Data::None));
        }
    }
}

impl<B: Buffer> Index<Id> for Records<B> {
    type Output = Record<B>;

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn index(&self, id: Id) -> &Record<B> {
        present(crate::unsplit(self).table.get(id.0 as usize))
    }
}

impl<B: Buffer> IndexMut<Id> for Records<B> {
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn index_mut(&mut self, id: Id) -> &mut Record<B> {
        present(crate::unsplit(self).table.get_mut(id.0 as usize))
    }
}

/// Records in order. A record is in at most one queue.
#[derive(Clone, Copy)]
pub(super) struct Queue {
    first: Id,
    last: Id,
}

impl Queue {
    pub const EMPTY: Self = Self {
        first: Id::NONE,
        last: Id::NONE,
    };

    #[inline]
    pub fn first(self) -> Option<Id> {
        (self.first != Id::NONE).then_some(self.first)
    }

    /// Whether any of up to five `queues` has a record, in one test.
    #[inline(always)]
    pub fn any(queues: &[Self]) -> bool {
        const { assert!(Work::KINDS <= 5) };
        let first = |index| {
            queues
                .get(index)
                .map_or(Id::NONE, |queue: &Self| queue.first)
                .0
        };
        first(0) & first(1) & first(2) & first(3) & first(4) != Id::NONE.0
    }

    #[inline(always)]
    pub fn push<B: Buffer>(&mut self, records: &mut Records<B>, id: Id) {
        let record = &mut records[id];
        (record.previous, record.next) = (self.last, Id::NONE);
        match self.last {
            Id::NONE => self.first = id,
            last => records[last].next = id,
        }
        self.last = id;
    }

    #[inline(always)]
    pub fn remove<B: Buffer>(&mut self, records: &mut Records<B>, id: Id) {
        let Record { previous, next, .. } = records[id];
        match previous {
            Id::NONE => self.first = next,
            _ => records[previous].next = next,
        }
        match next {
            Id::NONE => self.last = previous,
            _ => records[next].previous = previous,
        }
    }
}
