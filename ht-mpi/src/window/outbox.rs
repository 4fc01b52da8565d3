//! Asking a rank to work on memory that only it can reach.
//!
//! Each rank has one outbox for a window, and waits for the answer to what it puts there.
//!
//! ```text
//! state | ask | run count | first run | packed data ...        ... third run | second run
//! ```
//! A run is a length and a 64-bit address. A small request is one cache line, and the answer
//! overwrites it. The state word says whose turn it is, so a line has one writer at a time.

use core::time::Duration;

use ht_core::internal::copy_short;
use ht_core::{LINE, Platform};
use portable_atomic::Ordering::Relaxed;

use super::change::Change;
use super::transfer::{Run, Runs};
use super::{Fabric, Location, Member, State};
use crate::buffer::{Bytes, BytesMut, Elements, ElementsMut};
use crate::engine::{Engine, Sweep};
use crate::shm::Stripe;
use crate::{Error, ErrorClass, Result};

pub(super) const ASK: usize = 4;
pub(super) const RUN_COUNT: usize = 8;
const FIRST_RUN: usize = 12;
pub(super) const RUN: usize = 12;
pub(super) const DATA: usize = FIRST_RUN + RUN;

/// States. Any other is a request for the rank that is `POSTED` less.
pub(super) const DONE: u32 = 0;
pub(super) const OUT_OF_RANGE: u32 = 1;
pub(super) const NOT_UNDERSTOOD: u32 = 2;
pub(super) const POSTED: u32 = 16;
/// A request for no rank, in place of one that may be being answered.
const WITHDRAWN: u32 = u32::MAX;

/// Up to this many ranks look into every outbox; more are told by a knock.
pub(super) const FEW: usize = 4;

/// An owner that is waiting inside MPI answers within this time.
const PROMPT: Duration = Duration::from_micros(4);
/// After so many late answers in a row, so many transfers go by single copy. One accident makes
/// two answers late, because it wakes the owner's thread, which then takes the owner's CPU.
const LATE_ANSWERS: u16 = 4;
const DETOURS: u16 = 512;
/// So many more late answers bring more detours.
const LATE_AGAIN: u16 = 2;

pub(super) const CANNOT_ASK: Error = Error::new(
    ErrorClass::Win,
    "the window has failed, or its ranks made it differently",
);

/// The same on all ranks.
pub(super) fn size(fabric: &Fabric) -> usize {
    (fabric.layout().window(0).len() / 16).clamp(2 * LINE, 32 << 10) / LINE * LINE
}

/// The most data in a request.
pub(super) fn capacity(fabric: &Fabric) -> usize {
    size(fabric) - DATA
}

/// Where run `index` is described, in an outbox of `size` bytes.
pub(super) fn run_at(size: usize, index: usize) -> usize {
    if index == 0 {
        FIRST_RUN
    } else {
        size - index * RUN
    }
}

/// What is to be done with the runs: a kind, then for a change its operation (0 for a swap) and
/// its primitive, a byte each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Ask(pub u32);

impl Ask {
    /// Only say whether they are open.
    pub const CHECK: Self = Self(0);
    pub const PUT: Self = Self(1);
    pub const GET: Self = Self(2);
    pub const CHANGE: u8 = 3;
    pub const FETCH_AND_CHANGE: u8 = 4;
    pub const SWAP: u8 = 5;

    pub fn change(change: &Change, fetch: bool) -> Self {
        let (kind, op) = match change.op() {
            None => (Self::SWAP, 0),
            Some(op) if fetch => (Self::FETCH_AND_CHANGE, op.code()),
            Some(op) => (Self::CHANGE, op.code()),
        };
        Self(u32::from_le_bytes([kind, op, change.primitive.code(), 0]))
    }
}

pub(super) struct Request<'a> {
    pub ask: Ask,
    pub send: Option<Elements<'a>>,
    pub receive: Option<ElementsMut<'a>>,
    /// Runs are cut only at multiples of this.
    pub unit: usize,
    /// Where the first run starts in the packed form of the buffers.
    pub position: usize,
}

impl Member {
    #[inline(always)]
    pub(super) fn is_prompt(&self) -> bool {
        self.absence.load(Relaxed) < LATE_ANSWERS
    }

    /// In a window with atomics, keeps it from answering, or others from withdrawing what it answers.
    #[inline]
    pub(super) fn lock_requests(&self, fabric: &Fabric) -> Option<Stripe<'_>> {
        // Memory that is served has no other use for its stripes.
        self.atomics?.lock_stripe(0, fabric.platform().backoff())
    }

    /// Whether it has been computing instead of answering. That is tested again now and then.
    pub(super) fn is_absent(&self) -> bool {
        let absence = self.absence.load(Relaxed);
        if absence >= LATE_ANSWERS {
            let next = if absence < DETOURS {
                absence + 1
            } else {
                LATE_ANSWERS - LATE_AGAIN
            };
            self.absence.store(next, Relaxed);
        }
        absence >= LATE_ANSWERS
    }
}

impl State {
    /// Fails unless `rank` has attached all of `runs`, so that an operation that takes several
    /// steps writes all or nothing. It must be this thread's turn.
    pub(super) fn check_attached(
        &self,
        engine: &Engine,
        rank: usize,
        runs: Runs<'_>,
    ) -> Result<()> {
        let request = Request {
            ask: Ask::CHECK,
            send: None,
            receive: None,
            unit: 1,
            position: 0,
        };
        (runs.next()).map_or(Ok(()), |first| {
            self.request(engine, rank, request, first, runs)
        })
    }

    /// Has `rank` carry out `request` on `first` and the runs after it. It must be this thread's
    /// turn.
    pub(super) fn request(
        &self,
        engine: &Engine,
        rank: usize,
        Request {
            ask,
            send,
            receive,
            unit,
            mut position,
        }: Request<'_>,
        first: (usize, usize),
        runs: Runs<'_>,
    ) -> Result<()> {
        let (fabric, location) = (engine.fabric(), self.outbox(engine)?);
        let (region, outbox) = location.open(fabric.region());
        let (size, segment) = (size(fabric), &self.members[rank].segment);
        let send = send.map(Elements::buffer).transpose()?;
        let receive = receive.map(ElementsMut::buffer).transpose()?;
        let mut next = Some(first);
        while next.is_some() {
            let (mut count, mut bytes) = (0, 0);
            while let Some((offset, left)) = next
                && let Some(room) = (size - DATA).checked_sub(bytes + count * RUN)
                && room >= unit
            {
                let len = match ask {
                    Ask::CHECK => left.min(1 << 30),
                    _ if left <= room => left,
                    _ if self.has_atomics() => room - room % unit,
                    _ => room,
                };
                let address = segment.address_of(offset);
                region.store_words(
                    outbox + run_at(size, count),
                    &[len as u32, address as u32, (address >> 32) as u32],
                );
                count += 1;
                bytes += if ask == Ask::CHECK { 0 } else { len };
                next = if len == left {
                    runs.next()
                } else {
                    Some((offset + len, left - len))
                };
            }
            region.store_words(outbox + ASK, &[ask.0, count as u32]);
            if let Some(send) = &send {
                let bytes = if ask.0 as u8 == Ask::SWAP {
                    2 * bytes
                } else {
                    bytes
                };
                (location + DATA).write(fabric, send, position, bytes);
            }
            fabric.publish(outbox, size);
            self.await_answer(engine, rank)?;
            if let Some(receive) = &receive {
                (location + DATA).read(fabric, receive, position, bytes);
            }
            position += bytes;
        }
        Ok(())
    }

    /// Whether a request with `len` bytes of data may take [`ask_briefly`](Self::ask_briefly).
    #[inline(always)]
    pub(super) fn is_brief(&self, engine: &Engine, len: usize) -> bool {
        self.has_atomics() && len <= LINE - DATA && !engine.is_threaded()
    }

    /// [`request`](Self::request) for one run of plain bytes, with an outbox that no other thread
    /// wants. Its stores come together, or the polling owner would take the line between them.
    #[inline(always)]
    pub(super) fn ask_briefly(
        &self,
        engine: &Engine,
        (rank, offset, len): Run,
        ask: Ask,
        send: Option<Bytes<'_>>,
        receive: Option<BytesMut<'_>>,
    ) -> Result<()> {
        let (region, outbox) = self.outbox(engine)?.open(engine.fabric().region());
        let address = self.members[rank].segment.address_of(offset);
        let data = region.pointer(outbox + DATA, LINE - DATA);
        let words = [ask.0, 1, len as u32, address as u32, (address >> 32) as u32];
        region.store_words(outbox + ASK, &words);
        if let Some(send) = send {
            // SAFETY: the length is within the bytes and the line.
            unsafe { copy_short(send.as_ptr(), data, send.len().min(LINE - DATA)) };
        }
        self.await_answer(engine, rank)?;
        if let Some(to) = receive {
            // SAFETY: as above.
            unsafe { copy_short(data, to.as_mut_ptr(), len.min(to.len()).min(LINE - DATA)) };
        }
        Ok(())
    }

    /// This rank's outbox, unless a request that failed may still be answered there.
    #[inline(always)]
    fn outbox(&self, engine: &Engine) -> Result<Location> {
        let fabric = engine.fabric();
        let is_free =
            |outbox: &Location| !outbox.is_nowhere(fabric) && outbox.peek(fabric) < POSTED;
        Some(self.me().outbox).filter(is_free).ok_or(CANNOT_ASK)
    }

    /// Posts what is in the outbox, and waits.
    fn await_answer(&self, engine: &Engine, rank: usize) -> Result<()> {
        let (fabric, outbox, target) = (engine.fabric(), self.me().outbox, &self.members[rank]);
        let answer = || Some(outbox.load(fabric)).filter(|&state| state < POSTED);
        outbox.store(fabric, POSTED + rank as u32);
        let mut state = None;
        if rank == self.rank {
            self.answer(fabric, rank);
        } else {
            if let Some(atomics) = target.atomics.filter(|_| self.has_knocks()) {
                atomics.knock(self.members.len(), self.rank);
            }
            engine.notify(target.peer);
            if self.has_atomics() {
                state = expect_prompt(engine, answer);
                let absence = target.absence.load(Relaxed);
                target
                    .absence
                    .store(state.map_or(LATE_ANSWERS.min(absence + 1), |_| 0), Relaxed);
            }
            if state.is_none() {
                fabric.platform().ring_service(engine.place_of(target.peer));
            }
        }
        let wait =
            || (self.wait(engine, answer)).inspect_err(|_| self.withdraw_request(fabric, target));
        match state.map_or_else(wait, Ok)? {
            DONE => Ok(()),
            OUT_OF_RANGE => Err(Error::new(
                ErrorClass::RmaRange,
                "the target has not attached that memory",
            )
            .with_peer(rank)),
            _ => Err(
                Error::new(ErrorClass::Op, "the target cannot carry out the operation")
                    .with_peer(rank),
            ),
        }
    }

    /// Keeps `target` from starting on this rank's request, which must not outlast its epoch. Only
    /// with atomics can this rank tell that it has not, and use the outbox again.
    #[cold]
    fn withdraw_request(&self, fabric: &Fabric, target: &Member) {
        let held = target.lock_requests(fabric);
        (self.me().outbox).store(fabric, held.as_ref().map_or(WITHDRAWN, |_| DONE));
    }

    pub(super) fn has_knocks(&self) -> bool {
        self.has_atomics() && self.members.len() > FEW
    }
}

/// Polls for as long as an owner inside MPI would take. The owner may be asking this rank too.
fn expect_prompt(engine: &Engine, answer: impl Fn() -> Option<u32>) -> Option<u32> {
    let mut deadline = None;
    loop {
        for _ in 0..16 {
            if let Some(state) = answer() {
                return Some(state);
            }
            engine.service().poll(Sweep::Some);
            core::hint::spin_loop();
        }
        let now = engine.fabric().platform().now();
        if now >= *deadline.get_or_insert(now + PROMPT) {
            return answer();
        }
    }
}
