//! How communicators get lines and stages, and how those come back.
//!
//! Freeing a communicator waits for nobody, so its lines stay in the pool. Whenever a rank claims
//! new ones it first leaves those that it no longer uses, and frees those that all have left.

use core::sync::atomic::{AtomicU32, Ordering};

use ht_core::Region;
use ht_core::internal::{List, Shared};
use spin::{Mutex, Once};

use super::lines::{Call, INLINE, Lines, RANK_BYTES, STAGE_BYTES, Stage, map};
use super::reduce::{Audience, Job};
use super::signature::{Kind, Signature};
use super::trade::Table;
use crate::buffer::RawBuffer;
use crate::collective::{AllReduce, Team, block_on};
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::op::{Max, Operation};
use crate::{Error, ErrorClass, Result};

/// The most communicators for which a rank holds lines.
const MOST_CLAIMS: usize = 32;
/// A communicator claims lines in its call with this number, so short-lived ones never do.
const FIRST_ATTEMPT: u32 = 8;
/// If that fails it tries again after every so many calls.
const CALLS_BETWEEN_ATTEMPTS: u32 = 256;
/// The pool takes no more than one part in this many of a rank's window memory.
const WINDOW_SHARE: usize = 8;

/// The lines that a rank has claimed and not given back.
struct Pool {
    claims: List<Shared<Mutex<Lines>>>,
    /// Of window memory.
    bytes: usize,
}

fn with_pool<T>(engine: &Engine, action: impl FnOnce(&mut Pool) -> T) -> T {
    let pool = engine.shm_state(|| {
        let claims = List::new(engine.store());
        Mutex::new(Pool { claims, bytes: 0 })
    });
    action(&mut pool.lock())
}

impl Pool {
    /// A new block's offset and mapping.
    fn allocate(&mut self, engine: &Engine, bytes: usize) -> Option<(usize, Region<'static>)> {
        let window = engine.fabric().layout().window(engine.rank());
        if self.bytes + bytes > window.len() / WINDOW_SHARE {
            return None;
        }
        let offset = engine.allocate_window(bytes).ok()?;
        self.bytes += bytes;
        let block = map(engine, engine.rank(), offset as u64, bytes);
        block.inspect_err(|_| self.free(engine, offset, bytes)).ok()
    }

    fn free(&mut self, engine: &Engine, offset: usize, bytes: usize) {
        // It fails only for an offset that was never allocated.
        let _ = engine.free_window(offset);
        self.bytes -= bytes;
    }

    /// Gives back what belonged to communicators that have gone.
    fn sweep(&mut self, engine: &Engine) {
        for index in (0..self.claims.len()).rev() {
            let Some(lines) = Shared::get_mut(&mut self.claims[index]).map(Mutex::get_mut) else {
                continue;
            };
            let (start, stage, is_owner) = (lines.start, lines.stage, lines.rank == 0);
            let (table, size) = (lines.table, lines.size());
            if is_owner && !lines.is_deserted() || !lines.try_leave() {
                continue;
            }
            unmap(engine, lines.region);
            (lines.peer_stages.iter().flatten()).for_each(|&(_, stage)| unmap(engine, stage));
            if let Stage::At(_, cells) = table {
                unmap(engine, cells);
            }
            if let Stage::At(stage, block) = stage {
                unmap(engine, block);
                self.free(engine, stage, STAGE_BYTES);
            }
            if is_owner {
                self.free(engine, start, size * RANK_BYTES);
                if let Stage::At(table, _) = table {
                    self.free(engine, table, Table::bytes(size));
                }
            }
            self.claims.swap_remove(index);
        }
    }

    /// Takes a place in the pool. Rank 0 also provides everyone's lines.
    fn offer(&mut self, engine: &Engine, comm: &Communicator) -> Option<Shared<Mutex<Lines>>> {
        self.sweep(engine);
        if self.claims.len() >= MOST_CLAIMS {
            return None;
        }
        self.claims.reserve(1).ok()?;
        let lines = Lines::new(engine, comm.rank(), comm.size()).ok()?;
        let lines = Shared::new(engine.store(), Mutex::new(lines)).ok()?;
        if comm.rank() == 0 {
            let bytes = comm.size() * RANK_BYTES;
            let (start, region) = self.allocate(engine, bytes)?;
            // SAFETY: this rank has just allocated it, and no other knows of it yet.
            unsafe { region.pointer(0, bytes).write_bytes(0, bytes) };
            let mut lines = lines.lock();
            (lines.start, lines.region) = (start, region);
        }
        self.claims.push(lines.clone()).ok()?;
        Some(lines)
    }

    /// Takes back an offer that came to nothing. Its memory stays if others `may_use` it.
    fn withdraw(&mut self, engine: &Engine, offer: &Shared<Mutex<Lines>>, may_use: bool) {
        let is_offer = |claim| Shared::ptr_eq(claim, offer);
        if let Some(index) = self.claims.iter().position(is_offer) {
            self.claims.swap_remove(index);
        }
        let lines = offer.lock();
        unmap(engine, lines.region);
        if lines.rank == 0 && !may_use {
            self.free(engine, lines.start, lines.size() * RANK_BYTES);
        }
    }
}

/// Gives up a block that nothing uses any more. An empty one was never mapped.
fn unmap(engine: &Engine, block: Region<'_>) {
    if block.size() != 0 {
        // SAFETY: each caller drops the record that held it.
        unsafe { engine.fabric().unmap(block.pointer(0, 0)) }
    }
}

/// A communicator's hold on lines.
#[derive(Default)]
pub(crate) struct Claim {
    lines: Once<Shared<Mutex<Lines>>>,
    /// Calls that would have used them.
    calls: AtomicU32,
}

impl Claim {
    #[inline(always)]
    pub(super) fn lines(&self) -> Option<&Mutex<Lines>> {
        self.lines.get().map(|lines| &**lines)
    }
}

/// Where a collective puts its data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Room {
    Slot,
    Stage,
    Table,
}

impl Room {
    /// This room, unless `len` bytes fit in a slot.
    #[inline]
    pub fn for_bytes(self, len: usize) -> Self {
        if len <= INLINE { Self::Slot } else { self }
    }
}

/// Runs `body`, a collective of `len` bytes, if the communicator has lines and `room`.
#[inline]
pub(super) fn with_lines(
    engine: &Engine,
    comm: &Communicator,
    (kind, len): (Kind, usize),
    room: Room,
    body: impl FnOnce(&mut Call<'_>) -> Result<()>,
) -> Result<bool> {
    let lines = match comm.claim().lines.get() {
        Some(lines) => lines,
        None => match claim_lines(engine, comm)? {
            Some(lines) => lines,
            None => return Ok(false),
        },
    };
    on_lines((engine, comm, lines), (kind, len), room, body)
}

/// For a call whose length does not suit the lines. It counts towards a claim like any other, since
/// a rank with a different length would count it.
pub(super) fn decline(engine: &Engine, comm: &Communicator) -> Result<bool> {
    if comm.claim().lines.get().is_none() {
        claim_lines(engine, comm)?;
    }
    Ok(false)
}

/// Like [`with_lines`], for a communicator that has them.
#[inline(always)]
pub(super) fn on_lines(
    (engine, comm, lines): (&Engine, &Communicator, &Mutex<Lines>),
    (kind, len): (Kind, usize),
    room: Room,
    body: impl FnOnce(&mut Call<'_>) -> Result<()>,
) -> Result<bool> {
    let Some(mut lines) = lines.try_lock() else {
        let cause = "two blocking collectives run on one communicator at once";
        return Err(Error::new(ErrorClass::Other, cause));
    };
    let stage = match room {
        Room::Slot => Stage::At(lines.start, lines.region),
        Room::Stage if matches!(lines.stage, Stage::NotNeededYet) => {
            claim_stage(engine, comm, &mut lines)?
        }
        Room::Stage => lines.stage,
        Room::Table if matches!(lines.table, Stage::NotNeededYet) => {
            claim_table(engine, comm, &mut lines)?
        }
        Room::Table => lines.table,
    };
    if matches!(stage, Stage::Refused) {
        return Ok(false);
    }
    let signature = Signature::new(kind, room == Room::Table, len);
    let which = (comm.next_blocking_tag(), signature);
    Call::run((engine, comm, &mut lines), which, body)?;
    Ok(true)
}

#[cold]
fn claim_lines<'c>(
    engine: &Engine,
    comm: &'c Communicator,
) -> Result<Option<&'c Shared<Mutex<Lines>>>> {
    let calls = comm.claim().calls.fetch_add(1, Ordering::Relaxed);
    if calls % CALLS_BETWEEN_ATTEMPTS != FIRST_ATTEMPT - 1 || comm.size() == 1 {
        return Ok(None);
    }
    let team = Team::new(engine, comm);
    let offer = with_pool(engine, |pool| pool.offer(engine, comm));
    // The greatest vote is a refusal, or else the offset that rank 0 gives.
    let mut vote = (offer.as_ref()).map_or(u64::MAX, |lines| lines.lock().start as u64);
    let voted = block_on(&greatest(&raw mut vote), &team);
    let mut outcome = voted.map(|()| vote != u64::MAX);
    if let (Ok(true), Some(offer)) = (outcome, &offer) {
        // Every rank has an offer, and now says whether it cannot map the lines.
        let mut refusal = u64::from(!map_lines(engine, comm, &mut offer.lock(), vote));
        let team = Team::new(engine, comm);
        outcome = block_on(&greatest(&raw mut refusal), &team).map(|()| refusal == 0);
    }
    if outcome.is_err() {
        // The others may have the lines all the same.
        comm.fall_out_of_step(engine);
    }
    match offer {
        Some(offer) if outcome == Ok(true) => Ok(Some(comm.claim().lines.call_once(|| offer))),
        Some(offer) => {
            with_pool(engine, |pool| {
                pool.withdraw(engine, &offer, outcome.is_err())
            });
            outcome.map(|_| None)
        }
        None => outcome.map(|_| None),
    }
}

/// Whether this rank has the lines that rank 0 offered at `offset`.
fn map_lines(engine: &Engine, comm: &Communicator, lines: &mut Lines, offset: u64) -> bool {
    comm.rank() == 0
        || map(
            engine,
            engine.place_of(comm.peer(0)),
            offset,
            comm.size() * RANK_BYTES,
        )
        .map(|mapped| (lines.start, lines.region) = mapped)
        .is_ok()
}

#[cold]
fn claim_stage(engine: &Engine, comm: &Communicator, lines: &mut Lines) -> Result<Stage> {
    let stage = with_pool(engine, |pool| pool.allocate(engine, STAGE_BYTES));
    lines.announce_stage(stage.map_or(0, |(offset, _)| offset));
    let refusals = vote_in_lines(engine, comm, lines, stage.is_none().into());
    if let Some((offset, block)) = stage.filter(|_| refusals != Ok(0)) {
        unmap(engine, block);
        with_pool(engine, |pool| pool.free(engine, offset, STAGE_BYTES));
    }
    let stage = stage.filter(|_| refusals == Ok(0));
    lines.stage = refusals.map(|_| Stage::from(stage))?;
    Ok(lines.stage)
}

/// Every rank writes in the table, so it belongs to rank 0 and lasts as long as the lines.
#[cold]
fn claim_table(engine: &Engine, comm: &Communicator, lines: &mut Lines) -> Result<Stage> {
    let bytes = Table::bytes(comm.size());
    let offer = (comm.rank() == 0)
        .then(|| with_pool(engine, |pool| pool.allocate(engine, bytes)))
        .flatten();
    // Even if a vote fails here, another rank may have heard of it.
    lines.table = offer.into();
    let offset = offer.map_or(0, |(offset, _)| offset as u64);
    let vote = vote_in_lines(engine, comm, lines, offset)?;
    let table = offer.or_else(|| map(engine, engine.place_of(comm.peer(0)), vote, bytes).ok());
    lines.table = table.into();
    if vote_in_lines(engine, comm, lines, table.is_none().into())? != 0 {
        lines.table = Stage::Refused;
        table.inspect(|&(_, cells)| unmap(engine, cells));
        offer.inspect(|&(offset, _)| with_pool(engine, |pool| pool.free(engine, offset, bytes)));
    }
    Ok(lines.table)
}

impl From<Option<(usize, Region<'static>)>> for Stage {
    fn from(block: Option<(usize, Region<'static>)>) -> Self {
        block.map_or(Self::Refused, |(offset, block)| Self::At(offset, block))
    }
}

/// The greatest of all ranks' votes.
fn vote_in_lines(
    engine: &Engine,
    comm: &Communicator,
    lines: &mut Lines,
    mut vote: u64,
) -> Result<u64> {
    let all = greatest(&raw mut vote);
    let job = Job {
        send: &all.send,
        receive: Some((&all.receive, 0)),
        reduction: &all.reduction,
        audience: Audience::Everyone,
    };
    Call::run((engine, comm, lines), (0, Signature::VOTE), |call| {
        job.run(call)
    })?;
    Ok(vote)
}

/// Replaces a local variable with the greatest of all ranks'.
fn greatest(vote: *mut u64) -> AllReduce {
    // SAFETY: the callers run the collective while their variable lives.
    let vote = unsafe { RawBuffer::bytes(vote.cast(), size_of::<u64>()) };
    AllReduce {
        send: vote.clone(),
        receive: vote,
        reduction: Operation::<u64>::reduction(&Max),
    }
}
