//! The slots in which the ranks of a communicator post data for each other.
//!
//! ```text
//! a rank's lines:  done | blocked, left, stage | slot 0 | ... | slot 15
//! a slot:          step | signature | position | the data, or else its offset in the rank's stage
//! ```
//! All ranks count the same steps, and in each a rank posts at most once. Before it writes over a
//! post it makes sure that the readers are done with that step. Mostly it knows already, from
//! their later posts. Only its owner writes a line or a stage.
//!
//! A rank that leaves a call half way, or finds another in a different call, is out of step for
//! good; see [`failure`](crate::collective::failure).

use core::sync::atomic::{AtomicU64, Ordering, compiler_fence, fence};

use ht_core::internal::List;
use ht_core::{Features, Region};

use super::signature::Signature;
use super::trade::Table;
#[cfg(test)]
use crate::collective::census;
use crate::collective::failure::Subject;
use crate::collective::tree::wrap;
use crate::comm::Communicator;
use crate::engine::{Awaited, Engine, given_up_by};
use crate::shm::refusal;
use crate::{Error, ErrorClass, Result};

// Processors fetch lines in pairs, so words with different readers lie 128 bytes apart.
/// The last step of which this rank will read no more.
const DONE: usize = 0;
/// Not zero while this rank waits for another's `DONE`.
const BLOCKED: usize = 128;
/// Not zero once this rank will never touch the lines again.
const LEFT: usize = 136;
/// The offset of this rank's stage, once it has one.
const STAGE: usize = 144;
const FIRST_SLOT: usize = 256;

/// How often a wait looks at its word before it sees to other traffic too.
const GLANCES: u32 = 12;

const SLOTS: usize = 16;
const SLOT: usize = 256;
const SIGNATURE: usize = 8;
const POSITION: usize = 16;
const DATA: usize = 24;

/// The bytes of one rank's lines.
pub(super) const RANK_BYTES: usize = FIRST_SLOT + SLOTS * SLOT;
/// The most bytes that a post can hold without a stage.
pub(super) const INLINE: usize = SLOT - DATA;
/// The most bytes that a post can hold.
pub(super) const CHUNK: usize = 64 << 10;
const CHUNKS: usize = 4;
/// The bytes of one rank's stage.
pub(super) const STAGE_BYTES: usize = CHUNKS * CHUNK;

/// Consecutive ranks, which go on at 0 after the last.
#[derive(Clone, Copy, Default)]
pub(super) struct Ranks {
    pub first: usize,
    pub count: usize,
}

impl Ranks {
    pub fn one(first: usize) -> Self {
        Self { first, count: 1 }
    }

    #[inline]
    pub fn iter(self, size: usize) -> impl Iterator<Item = usize> {
        (self.first..self.first + self.count).map(move |rank| wrap(rank, size))
    }
}

/// A post that its readers may not have finished with.
#[derive(Clone, Copy, Default)]
struct Post {
    step: u64,
    readers: Ranks,
}

/// Memory for data that is too long for a slot.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    NotNeededYet,
    /// Its offset in window memory, and its mapping.
    At(usize, Region<'static>),
    /// Some member had no room.
    Refused,
}

/// One rank's record of a communicator's lines.
pub(super) struct Lines {
    /// The offset of rank 0's lines, in its window memory. The other ranks' follow.
    pub start: usize,
    /// All of them, once they are mapped. It is empty until then.
    pub region: Region<'static>,
    /// The offset and the mapping of each rank's stage, once this rank has read from it.
    pub peer_stages: List<Option<(usize, Region<'static>)>>,
    pub rank: usize,
    pub stage: Stage,
    /// The cells in which pairs of ranks [trade](super::trade), in rank 0's window memory.
    pub table: Stage,
    /// Whether each pair's two cells have changed hands.
    is_traded: bool,
    step: u64,
    /// For each rank, a step that it is known to be done with.
    done: List<u64>,
    slots: [Post; SLOTS],
    chunks: [Post; CHUNKS],
    /// The chunk that the next long post takes.
    next_chunk: usize,
    /// Whether the post that is being written lies in that chunk.
    is_staged: bool,
    scratch: List<u8>,
}

impl Lines {
    pub fn new(engine: &Engine, rank: usize, size: usize) -> Result<Self> {
        Ok(Self {
            start: 0,
            // SAFETY: it has no bytes.
            region: unsafe { Region::new(core::ptr::NonNull::dangling(), 0) },
            peer_stages: List::filled(engine.store(), size, None)?,
            rank,
            stage: Stage::NotNeededYet,
            table: Stage::NotNeededYet,
            is_traded: false,
            step: 0,
            done: List::filled(engine.store(), size, 0)?,
            slots: Default::default(),
            chunks: Default::default(),
            next_chunk: 0,
            is_staged: false,
            scratch: List::new(engine.store()),
        })
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.done.len()
    }

    #[inline]
    fn word(&self, rank: usize, offset: usize) -> &'static AtomicU64 {
        word(self.region, rank * RANK_BYTES + offset)
    }

    /// Tells the others where this rank's stage is.
    pub fn announce_stage(&self, offset: usize) {
        store(self.word(self.rank, STAGE), offset as u64);
    }

    /// Says that this rank has gone for good, unless its stage is still being read.
    pub fn try_leave(&self) -> bool {
        let is_read = |post: &Post| {
            let done = |rank| load(self.word(rank, DONE));
            (post.readers.iter(self.size())).all(|rank| done(rank) >= post.step)
        };
        let may_leave = self.chunks.iter().all(is_read);
        if may_leave {
            store(self.word(self.rank, LEFT), 1);
        }
        may_leave
    }

    /// Whether every other rank has gone for good. Only rank 0 may ask.
    pub fn is_deserted(&self) -> bool {
        (1..self.size()).all(|rank| load(self.word(rank, LEFT)) != 0)
    }
}

#[inline]
fn word(region: Region<'_>, offset: usize) -> &AtomicU64 {
    // SAFETY: the word lies in the region, lines are aligned, and it is only used atomically.
    unsafe { AtomicU64::from_ptr(region.pointer(offset, 8).cast()) }
}

#[inline]
fn load(word: &AtomicU64) -> u64 {
    // Acquire pairs with the release in `store`.
    u64::from_le(word.load(Ordering::Acquire))
}

#[inline]
fn store(word: &AtomicU64, value: u64) {
    word.store(value.to_le(), Ordering::Release);
}

const OUTSIDE: Error = Error::new(
    ErrorClass::Intern,
    "a collective's data lies outside its rank's memory",
);

/// Maps the block that the world rank `owner` says it has at `offset`. The pool unmaps it.
pub(super) fn map(
    engine: &Engine,
    owner: usize,
    offset: u64,
    bytes: usize,
) -> Result<(usize, Region<'static>)> {
    let window = engine.fabric().layout().window(owner);
    let is_inside = |start: &usize| window.contains(start) && bytes <= window.end - start;
    let offset = (usize::try_from(offset).ok().filter(is_inside)).ok_or(OUTSIDE)?;
    // SAFETY: the pool unmaps lines only when no communicator has them, and calls need the engine.
    let block = unsafe { engine.fabric().map_block(offset, bytes) };
    Ok((offset, block.map_err(|error| refusal(error, bytes))?))
}

/// One collective's use of the lines.
pub(super) struct Call<'a> {
    pub rank: usize,
    pub size: usize,
    engine: &'a Engine,
    region: Region<'a>,
    comm: &'a Communicator,
    lines: &'a mut Lines,
    signature: Signature,
    /// Which call it is, and how the lines stood when it began.
    position: u64,
    /// Whether the lines are fit for the next call, if this one ends now.
    is_in_step: bool,
}

impl Drop for Call<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.is_in_step {
            self.comm.fall_out_of_step(self.engine);
        }
    }
}

impl<'a> Call<'a> {
    /// Runs `body` as the communicator's blocking collective with this `number`.
    #[inline(always)]
    pub fn run(
        (engine, comm, lines): (&'a Engine, &'a Communicator, &'a mut Lines),
        (number, signature): (u32, Signature),
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let state = (lines.step as u32) << 1 | u32::from(lines.is_traded);
        let mut call = Self {
            rank: lines.rank,
            size: lines.size(),
            engine,
            region: lines.region,
            comm,
            lines,
            signature,
            position: u64::from(number) << 32 | u64::from(state),
            is_in_step: false,
        };
        body(&mut call)?;
        call.is_in_step = true;
        Ok(())
    }

    /// The one step of a collective with no data. It waits for nobody, and posts only so that a
    /// rank which has a count finds out.
    pub fn skip(&mut self) -> Result<()> {
        let (step, others) = (self.next_step(), self.others());
        self.open(step, 0)?;
        self.post(step, Ranks::default());
        self.finish(step, []);
        for other in others.iter(self.size) {
            self.engine.notify(self.comm.peer(other));
        }
        Ok(())
    }

    /// Every rank but this one.
    #[inline]
    pub fn others(&self) -> Ranks {
        Ranks {
            first: self.rank + 1,
            count: self.size - 1,
        }
    }

    /// Begins a step, which every rank does whether or not it has a part in it.
    #[inline]
    pub fn next_step(&mut self) -> u64 {
        self.lines.step += 1;
        self.lines.step
    }

    /// Private room for `len` bytes, which the next call of this takes back.
    #[inline]
    pub fn scratch(&mut self, len: usize) -> Result<*mut u8> {
        self.lines.scratch.reserve(len)?;
        Ok(self.lines.scratch.start())
    }

    #[inline]
    fn slot(&self, rank: usize, step: u64) -> usize {
        rank * RANK_BYTES + FIRST_SLOT + step as usize % SLOTS * SLOT
    }

    /// The table for one trade, after which its cells have changed hands.
    #[inline]
    pub fn next_table(&mut self) -> Result<Table<'a>> {
        let Stage::At(_, cells) = self.lines.table else {
            return Err(Error::new(ErrorClass::Intern, "a trade has no room"));
        };
        self.lines.is_traded ^= true;
        Ok(Table::new(cells, self.size, self.lines.is_traded))
    }

    /// Room for this rank's post in `step`, of at most [`CHUNK`] bytes.
    #[inline(always)]
    pub fn open(&mut self, step: u64, len: usize) -> Result<*mut u8> {
        self.await_readers(self.lines.slots[step as usize % SLOTS])?;
        let data = self.slot(self.rank, step) + DATA;
        self.lines.is_staged = len > INLINE;
        if len <= INLINE {
            return Ok(self.region.pointer(data, len));
        }
        let (Stage::At(offset, stage), true) = (self.lines.stage, len <= CHUNK) else {
            return Err(Error::new(ErrorClass::Intern, "a post has no room"));
        };
        self.await_readers(self.lines.chunks[self.lines.next_chunk])?;
        let chunk = self.lines.next_chunk * CHUNK;
        store(word(self.region, data), (offset + chunk) as u64);
        Ok(stage.pointer(chunk, len))
    }

    /// Shows `readers` what was written since [`open`](Self::open).
    #[inline(always)]
    pub fn post(&mut self, step: u64, readers: Ranks) {
        #[cfg(test)]
        census::note(census::Event::Post { step });
        let slot = self.slot(self.rank, step);
        store(word(self.region, slot + SIGNATURE), self.signature.0);
        store(word(self.region, slot + POSITION), self.position);
        store(word(self.region, slot), step);
        for reader in readers.iter(self.size) {
            self.engine.notify(self.comm.peer(reader));
        }
        let lines = &mut *self.lines;
        lines.slots[step as usize % SLOTS] = Post { step, readers };
        if lines.is_staged {
            lines.chunks[lines.next_chunk] = Post { step, readers };
            lines.next_chunk = (lines.next_chunk + 1) % CHUNKS;
        }
    }

    /// Waits for the `len` bytes that `peer` posts in `step`. They stay until this rank finishes it.
    #[inline(always)]
    pub fn read(&mut self, step: u64, peer: usize, len: usize) -> Result<*const u8> {
        #[cfg(test)]
        census::note(census::Event::Read { step, from: peer });
        let slot = self.slot(peer, step);
        let stamp = word(self.region, slot);
        let seen = match load(stamp) {
            seen if seen == step => seen,
            _ => self.await_step(peer, stamp, step)?,
        };
        let signature = Signature(load(word(self.region, slot + SIGNATURE)));
        let position = load(word(self.region, slot + POSITION));
        if (seen, signature, position) != (step, self.signature, self.position) {
            return Err(self.mismatch(peer, signature, position));
        }
        // No rank posts in a step before it has finished the one before.
        self.lines.done[peer] = self.lines.done[peer].max(step - 1);
        if len <= INLINE {
            return Ok(self.region.pointer(slot + DATA, len));
        }
        let chunk = load(word(self.region, slot + DATA)) as usize;
        let (offset, stage) = match self.lines.peer_stages[peer] {
            Some(mapped) => mapped,
            None => self.map_stage(peer)?,
        };
        match chunk.wrapping_sub(offset) {
            chunk if chunk < STAGE_BYTES && len <= STAGE_BYTES - chunk => {
                Ok(stage.pointer(chunk, len))
            }
            _ => Err(OUTSIDE.with_peer(peer)),
        }
    }

    #[cold]
    fn map_stage(&mut self, peer: usize) -> Result<(usize, Region<'static>)> {
        let offset = load(self.lines.word(peer, STAGE));
        let mapped = map(
            self.engine,
            self.engine.place_of(self.comm.peer(peer)),
            offset,
            STAGE_BYTES,
        );
        let mapped = mapped.map_err(|error| error.with_peer(peer))?;
        Ok(*self.lines.peer_stages[peer].insert(mapped))
    }

    /// The error for a post of `peer` that is not the one that this rank wants.
    #[cold]
    fn mismatch(&mut self, peer: usize, signature: Signature, position: u64) -> Error {
        if position != self.position {
            let cause = "the ranks disagree about this collective or an earlier one";
            return Error::new(ErrorClass::Other, cause).with_peer(peer);
        }
        if signature == self.signature {
            // No rank posts over what its readers still need.
            return ht_core::Error::Corrupt { peer }.into();
        }
        self.is_in_step = self.signature.ends_alike(signature, self.size);
        if self.is_in_step {
            self.finish(self.lines.step, self.others().iter(self.size));
        }
        self.signature.disagreement(signature).with_peer(peer)
    }

    /// Lets the `writers` that this rank has read in `step` use that room again.
    #[inline(always)]
    pub fn finish(&mut self, step: u64, writers: impl IntoIterator<Item = usize>) {
        store(self.lines.word(self.rank, DONE), step);
        // Either a writer sees that before it sleeps, or this rank sees that it is blocked.
        let fabric = self.engine.fabric();
        match fabric.features().has(Features::SLEEPER_FENCES) {
            true => compiler_fence(Ordering::SeqCst),
            false => fence(Ordering::SeqCst),
        }
        for writer in writers {
            if load(self.lines.word(writer, BLOCKED)) != 0 {
                self.engine.notify(self.comm.peer(writer));
            }
        }
    }

    /// Waits until a word that `peer` writes reaches `step`.
    #[inline(never)]
    fn await_step(&self, peer: usize, word: &AtomicU64, step: u64) -> Result<u64> {
        let awaited = || Awaited::Member(Some(self.comm.peer(peer)), self.comm.context());
        let seen = || Some(load(word)).filter(|&seen| seen >= step);
        if let Some(seen) = self.engine.spin(GLANCES, |_| seen()) {
            return Ok(seen);
        }
        let look = || {
            // The notice is read first, since it comes after the rank's last post.
            let is_gone =
                Subject::Blocking.is_given_up(self.engine, self.comm, self.comm.peer(peer));
            (seen().map(Ok))
                .or_else(|| is_gone.then(|| Err(given_up_by(self.comm.peer(peer)))))
                .or_else(|| self.engine.lacks(awaited))
        };
        (self.engine.wait_until(look)).map_err(|error| error.with_peer(peer))?
    }

    #[inline(always)]
    fn await_readers(&mut self, post: Post) -> Result<()> {
        for reader in post.readers.iter(self.size) {
            if self.lines.done[reader] < post.step {
                self.await_reader(reader, post.step)?;
            }
        }
        Ok(())
    }

    fn await_reader(&mut self, reader: usize, step: u64) -> Result<()> {
        let done = self.lines.word(reader, DONE);
        let mut seen = Ok(load(done));
        if seen.is_ok_and(|seen| seen < step) {
            let blocked = self.lines.word(self.rank, BLOCKED);
            store(blocked, 1);
            // Pairs with the fence in `finish`.
            fence(Ordering::SeqCst);
            seen = self.await_step(reader, done, step);
            store(blocked, 0);
        }
        self.lines.done[reader] = seen?;
        Ok(())
    }
}
