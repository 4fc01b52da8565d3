//! The origin's side of a [`Request`], for memory that only its owner can reach.
//!
//! Each rank has one outbox for a window. It writes a request there and waits, and the answer
//! overwrites the request. The state word says whose turn it is, so a line has one writer at a time.

use core::time::Duration;

use ht_core::internal::{Operation, Refusal, Request};
use ht_core::{LINE, Platform};
use portable_atomic::Ordering::Relaxed;

use super::segment::copy_short;
use super::transfer::{Run, Runs};
use super::{Fabric, Location, Member, State};
use crate::buffer::{Bytes, BytesMut, Elements, ElementsMut};
use crate::engine::{Engine, Sweep};
use crate::shm::Stripe;
use crate::{Error, ErrorClass, Result};

/// The state of a request that was carried out. A [`Refusal`] is a state too.
pub(super) const DONE: u32 = 0;
/// The state of a request for a rank is this plus the rank.
pub(super) const POSTED: u32 = 16;
/// The state of a cancelled request that its target may still be answering.
const CANCELLED: u32 = u32::MAX;

/// In a window of up to this many ranks, an owner polls every outbox. In a larger one with atomics,
/// an origin adds itself to the owner's set of requesters.
const MOST_POLLED: usize = 4;

/// An owner that is waiting inside MPI answers within this time.
const PROMPT: Duration = Duration::from_micros(4);
/// After this many late answers in a row, the owner is taken to be computing. One delay makes two
/// answers late, because it wakes the owner's service thread, which then takes the owner's CPU.
const LATE_ANSWERS: u16 = 4;
/// About this many transfers to such an owner then go by single copy, before requests are tried again.
const SINGLE_COPIES: u16 = 512;
/// If this many of those requests are late too, the owner is still computing.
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
    size(fabric) - Request::DATA
}

/// The request in the `outbox` of some rank.
#[inline(always)]
pub(super) fn request_in(fabric: &Fabric, outbox: Location) -> Request<'_> {
    let ((region, start), size) = (outbox.open(fabric.region()), size(fabric));
    Request {
        region,
        start,
        size,
    }
}

/// The origin's buffers in an operation that the owner carries out.
#[derive(Default)]
pub(super) struct Operands<'a> {
    pub send: Option<Elements<'a>>,
    pub receive: Option<ElementsMut<'a>>,
    /// The size of an element that must not be split between requests, or else 0.
    pub unit: usize,
    /// Where the first run starts in the packed form of the buffers.
    pub position: usize,
}

impl Member {
    #[inline(always)]
    pub(super) fn is_prompt(&self) -> bool {
        self.lateness.load(Relaxed) < LATE_ANSWERS
    }

    /// In a window with atomics: the lock under which it answers a request, or an origin cancels one.
    #[inline]
    pub(super) fn lock_requests(&self, fabric: &Fabric) -> Option<Stripe<'_>> {
        // Memory that is served has no other use for its stripes.
        self.atomics?.lock_stripe(0, fabric.platform().backoff())
    }

    /// Whether it has been computing instead of answering. After enough calls, the answer is no.
    pub(super) fn is_computing(&self) -> bool {
        let lateness = self.lateness.load(Relaxed);
        if lateness >= LATE_ANSWERS {
            let next = if lateness < SINGLE_COPIES {
                lateness + 1
            } else {
                LATE_ANSWERS - LATE_AGAIN
            };
            self.lateness.store(next, Relaxed);
        }
        lateness >= LATE_ANSWERS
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
        let Some(first) = runs.next() else {
            return Ok(());
        };
        self.request(
            engine,
            rank,
            Operation::CHECK,
            Operands::default(),
            first,
            runs,
        )
    }

    /// Has `rank` carry out `operation` on `first` and the runs after it. It must be this thread's
    /// turn.
    pub(super) fn request(
        &self,
        engine: &Engine,
        rank: usize,
        operation: Operation,
        operands: Operands<'_>,
        first: (usize, usize),
        runs: Runs<'_>,
    ) -> Result<()> {
        let (fabric, outbox) = (engine.fabric(), self.outbox(engine)?);
        let (request, data) = (request_in(fabric, outbox), outbox + Request::DATA);
        let send = operands.send.map(Elements::buffer).transpose()?;
        let receive = operands.receive.map(ElementsMut::buffer).transpose()?;
        // Only atomics have a unit. Saying so keeps the division out of a board's flash.
        let unit = if self.has_atomics() {
            operands.unit.max(1)
        } else {
            1
        };
        let run_of = |(offset, len)| self.members[rank].segment.run(offset, len);
        let (mut next, mut position) = (Some(run_of(first)), operands.position);
        while next.is_some() {
            let len = request.write(operation, unit, &mut next, || runs.next().map(run_of));
            if let Some(send) = &send {
                data.write(fabric, send, position, operation.data_length(len));
            }
            fabric.publish(request.start, request.size);
            match self.remote(&self.members[rank]) {
                Some(remote) => remote.request(
                    engine,
                    operation.data_length(len),
                    (send.is_some(), receive.is_some()),
                )?,
                None => self.await_answer(engine, rank)?,
            }
            if let Some(receive) = &receive {
                data.read(fabric, receive, position, len);
            }
            position += len;
        }
        Ok(())
    }

    /// The fast path of [`request`](Self::request): one run whose data fits in the first line, with
    /// an outbox that no other thread wants. `None` if this is no such case.
    #[inline(always)]
    pub(super) fn try_request(
        &self,
        engine: &Engine,
        (rank, offset, len): Run,
        operation: Operation,
        send: Option<Bytes<'_>>,
        receive: Option<BytesMut<'_>>,
    ) -> Option<Result<()>> {
        const ROOM: usize = LINE - Request::DATA;
        if !self.has_atomics()
            || operation.data_length(len) > ROOM
            || engine.is_threaded()
            || self.members[rank].atomics.is_none()
        {
            return None;
        }
        let (fabric, run) = (engine.fabric(), self.members[rank].segment.run(offset, len));
        Some(self.outbox(engine).and_then(
            #[inline(always)]
            |outbox| {
                let data = (outbox + Request::DATA).bytes(fabric, ROOM);
                // The stores come together, or the polling owner would take the line between them.
                request_in(fabric, outbox).write_one(operation, run);
                if let Some(send) = send {
                    copy_short(send, data);
                }
                self.await_answer(engine, rank)?;
                if let Some(receive) = receive {
                    copy_short(*data.part(0, len), receive);
                }
                Ok(())
            },
        ))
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
            if let Some(atomics) = target.atomics.filter(|_| self.lists_requesters()) {
                atomics.add_requester(self.members.len(), self.rank);
            }
            engine.notify(target.peer);
            if self.has_atomics() {
                state = poll_briefly(engine, answer);
                let lateness = target.lateness.load(Relaxed);
                target
                    .lateness
                    .store(state.map_or(LATE_ANSWERS.min(lateness + 1), |_| 0), Relaxed);
            }
            if state.is_none() {
                fabric.platform().ring_service(engine.place_of(target.peer));
            }
        }
        let wait =
            || (self.wait(engine, answer)).inspect_err(|_| self.cancel_request(fabric, target));
        outcome_of(state.map_or_else(wait, Ok)?, rank)
    }

    /// Keeps `target` from starting on this rank's request, which must not outlast its epoch. Without
    /// atomics this rank cannot tell whether the target has started, so the outbox stays unusable.
    #[cold]
    fn cancel_request(&self, fabric: &Fabric, target: &Member) {
        let held = target.lock_requests(fabric);
        (self.me().outbox).store(fabric, held.as_ref().map_or(CANCELLED, |_| DONE));
    }

    pub(super) fn lists_requesters(&self) -> bool {
        self.has_atomics() && self.members.len() > MOST_POLLED
    }
}

/// What the `state` in which `rank` has left a request means.
#[inline(always)]
pub(super) fn outcome_of(state: u32, rank: usize) -> Result<()> {
    match state {
        DONE => Ok(()),
        state if state == Refusal::OutOfRange as u32 => Err(Error::new(
            ErrorClass::RmaRange,
            "the target has not attached that memory",
        )
        .with_peer(rank)),
        _ => Err(
            Error::new(ErrorClass::Op, "the target cannot carry out the operation").with_peer(rank),
        ),
    }
}

/// Polls for as long as an owner inside MPI would take. The owner may be asking this rank too.
fn poll_briefly(engine: &Engine, answer: impl Fn() -> Option<u32>) -> Option<u32> {
    let mut deadline = None;
    loop {
        for _ in 0..16 {
            if let Some(state) = answer() {
                return Some(state);
            }
            engine.poll_service(Sweep::Some);
            core::hint::spin_loop();
        }
        let now = engine.fabric().platform().now();
        if now >= *deadline.get_or_insert(now + PROMPT) {
            return answer();
        }
    }
}
