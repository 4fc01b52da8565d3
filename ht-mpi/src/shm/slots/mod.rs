//! Slots in the region, in which the ranks of a communicator post data for each other.
//!
//! Data of up to [`INLINE`] bytes lies in the slot. Longer data lies in its writer's *stage*, or in
//! the [`Cells`] of a pair of ranks. `protocol` says when each may be touched, and `pool` provides
//! the memory. A rank that leaves a [`Call`] half way is [out of step](StepGuard).

#[cfg(all(test, loom))]
#[allow(unsafe_code)]
mod loom_tests;
#[allow(unsafe_code)]
mod pool;
mod protocol;
mod signature;
#[cfg(test)]
pub mod transfers;

use core::cell::OnceCell;

use ht_core::atomic::AtomicU64;
use ht_core::internal::List;
use ht_core::{Features, LINE};

pub use pool::Offer;
pub use protocol::{INLINE, Ranks};
pub use signature::{Kind, Signature};

use crate::buffer::{Bytes, BytesMut, Scratch};
use crate::comm::Communicator;
use crate::comm::step::StepGuard;
use crate::engine::{Awaited, Engine, given_up_by};
use crate::{Error, ErrorClass, Result};
use pool::{Block, OUTSIDE};
use protocol::{CHUNKS, Header, Members, Place, Protocol};

/// Up to this many ranks all read each other's posts. More form a tree with this many branches.
pub const RADIX: usize = 8;
/// The most bytes that a post can hold.
pub const CHUNK: usize = 64 << 10;
const STAGE_BYTES: usize = CHUNKS * CHUNK;

/// How often a wait polls its word before it makes progress on other traffic too.
const SPINS: u32 = 12;

const NO_ROOM: Error = Error::new(ErrorClass::Intern, "a post has no room");

/// Where a collective puts its data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Room {
    Slot,
    Stage,
    Cells,
}

impl Room {
    /// This room, unless `len` bytes fit in a slot.
    #[inline]
    pub fn for_bytes(self, len: usize) -> Self {
        if len <= INLINE { Self::Slot } else { self }
    }
}

/// One rank's hold on a communicator's slots.
pub struct Slots {
    protocol: Protocol,
    /// The words of all ranks, in rank 0's window memory. It is empty until they are mapped.
    words: Block,
    /// `None` until a call needs it, and empty if some member had no room.
    stage: Option<Block>,
    /// Likewise, in rank 0's window memory.
    cells: Option<Block>,
    /// Whether the two cells of each pair have changed writers.
    is_swapped: bool,
    /// Each is mapped when it is first read.
    peer_stages: List<OnceCell<Block>>,
    scratch: Scratch,
}

impl Slots {
    /// Whether all members have `room`, or `None` if they have not tried to get it.
    #[inline(always)]
    pub fn has(&self, room: Room) -> Option<bool> {
        match room {
            Room::Slot => Some(true),
            Room::Stage => self.stage.as_ref().map(Block::is_mapped),
            Room::Cells => self.cells.as_ref().map(Block::is_mapped),
        }
    }

    /// Runs `body` as the blocking collective of `comm` that has this `number`. The scratch memory
    /// is kept from call to call.
    #[inline(always)]
    pub fn run(
        &mut self,
        (engine, comm): (&Engine, &Communicator),
        (number, signature): (u32, Signature),
        body: impl FnOnce(&mut Call<'_>, &mut Scratch) -> Result<()>,
    ) -> Result<()> {
        let state = (self.protocol.step as u32) << 1 | u32::from(self.is_swapped);
        let mut call = Call {
            rank: self.protocol.rank,
            size: self.protocol.size(),
            members: InRegion {
                engine,
                comm,
                block: &self.words,
            },
            header: Header {
                signature: signature.0,
                position: u64::from(number) << 32 | u64::from(state),
            },
            protocol: &mut self.protocol,
            stage: &self.stage,
            cells: (&self.cells, &mut self.is_swapped),
            peer_stages: &self.peer_stages,
            guard: comm.step_guard(engine),
        };
        body(&mut call, &mut self.scratch)?;
        call.guard.disarm();
        Ok(())
    }
}

struct InRegion<'a> {
    engine: &'a Engine,
    comm: &'a Communicator,
    block: &'a Block,
}

impl Members for InRegion<'_> {
    #[inline(always)]
    fn words(&self) -> &[AtomicU64] {
        self.block.words()
    }

    #[inline(always)]
    fn sleeper_fences(&self) -> bool {
        (self.engine.fabric().features()).has(Features::SLEEPER_FENCES)
    }

    #[inline(always)]
    fn notify(&self, rank: usize) {
        self.engine.notify(self.comm.peer(rank));
    }

    #[inline(always)]
    fn wait(&self, rank: usize, look: impl Fn() -> Option<u64>) -> Result<u64> {
        let Self { engine, comm, .. } = self;
        if let Some(seen) = engine.spin(SPINS, |_| look()) {
            return Ok(seen);
        }
        let peer = comm.peer(rank);
        let outcome = engine.wait_until(|| {
            // The notice is read first, since it comes after the rank's last post.
            let is_gone = (engine.find_notice(Some(peer), comm.context().out_of_step())).is_some();
            (look().map(Ok))
                .or_else(|| is_gone.then(|| Err(given_up_by(peer))))
                .or_else(|| engine.lacks(|| Awaited::Member(Some(peer), comm.context())))
        });
        outcome.map_err(|error| error.with_peer(rank))?
    }
}

/// One collective's use of the slots.
pub struct Call<'a> {
    pub rank: usize,
    pub size: usize,
    members: InRegion<'a>,
    header: Header,
    protocol: &'a mut Protocol,
    stage: &'a Option<Block>,
    cells: (&'a Option<Block>, &'a mut bool),
    peer_stages: &'a [OnceCell<Block>],
    guard: StepGuard<'a>,
}

impl<'a> Call<'a> {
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
        self.protocol.step += 1;
        self.protocol.step
    }

    /// The cells for one exchange.
    #[inline]
    pub fn next_cells(&mut self) -> Result<Cells<'a>> {
        let (block, is_swapped) = &mut self.cells;
        **is_swapped ^= true;
        Ok(Cells {
            block: block.as_ref().ok_or(NO_ROOM)?,
            ranks: self.size,
            is_swapped: **is_swapped,
        })
    }

    /// The one step of a collective with no data. It waits for nobody, and posts only so that a
    /// rank which expects data finds out.
    pub fn skip(&mut self) -> Result<()> {
        let step = self.next_step();
        self.open(step, 0)?;
        self.post(step, Ranks::default());
        self.finish(step, []);
        (self.others().iter(self.size)).for_each(|rank| self.members.notify(rank));
        Ok(())
    }

    /// Room for this rank's post in `step`, of at most [`CHUNK`] bytes.
    #[inline(always)]
    pub fn open(&mut self, step: u64, len: usize) -> Result<BytesMut<'a>> {
        match (self.protocol.open(&self.members, step, len)?, self.stage) {
            (Place::Slot(word), _) => Ok(self.members.block.bytes(word * size_of::<u64>(), len)),
            (Place::Chunk(chunk), Some(stage)) if len <= CHUNK => {
                Ok(stage.bytes(chunk * CHUNK, len))
            }
            _ => Err(NO_ROOM),
        }
    }

    /// Shows `readers` what was written since [`open`](Self::open).
    #[inline(always)]
    pub fn post(&mut self, step: u64, readers: Ranks) {
        #[cfg(test)]
        transfers::note(transfers::Event::Post { step });
        (self.protocol).post(&self.members, step, self.header, readers);
    }

    /// Waits for the `len` bytes that `peer` posts in `step`. They stay until this rank finishes it.
    #[inline(always)]
    pub fn read(&mut self, step: u64, peer: usize, len: usize) -> Result<Bytes<'a>> {
        #[cfg(test)]
        transfers::note(transfers::Event::Read { step, from: peer });
        match (self.protocol).read(&self.members, (step, self.header), peer, len)? {
            Ok(Place::Slot(word)) => Ok(*self.members.block.bytes(word * size_of::<u64>(), len)),
            Ok(Place::Chunk(chunk)) if chunk < CHUNKS && len <= CHUNK => {
                let stage = self.peer_stages[peer].get();
                let stage = stage.map_or_else(|| self.map_stage(peer), Ok)?;
                Ok(*stage.bytes(chunk * CHUNK, len))
            }
            Ok(Place::Chunk(_)) => Err(OUTSIDE.with_peer(peer)),
            Err(theirs) => Err(self.mismatch(peer, theirs)),
        }
    }

    /// Lets the `writers` that this rank has read in `step` use that room again.
    #[inline(always)]
    pub fn finish(&mut self, step: u64, writers: impl IntoIterator<Item = usize>) {
        (self.protocol).finish(&self.members, step, writers.into_iter());
    }

    #[cold]
    fn map_stage(&self, peer: usize) -> Result<&'a Block> {
        let InRegion { engine, comm, .. } = self.members;
        let offset = Protocol::stage_of(self.members.words(), peer);
        let stage = Block::map(engine, comm.peer(peer), offset, STAGE_BYTES);
        let stage = stage.map_err(|error| error.with_peer(peer))?;
        Ok(self.peer_stages[peer].get_or_init(|| stage))
    }

    /// The error for a post of `peer` that is not the one that this rank wants.
    #[cold]
    fn mismatch(&mut self, peer: usize, theirs: Header) -> Error {
        if theirs.position != self.header.position {
            let cause = "the ranks disagree about this collective or an earlier one";
            return Error::new(ErrorClass::Other, cause).with_peer(peer);
        }
        let [ours, theirs] = [self.header.signature, theirs.signature].map(Signature);
        if ours == theirs {
            // No rank posts over what its readers still need.
            return ht_core::Error::Corrupt { peer }.into();
        }
        if ours.ends_alike(theirs, self.size) {
            self.guard.disarm();
            self.finish(self.protocol.step, self.others().iter(self.size));
        }
        ours.disagreement(theirs).with_peer(peer)
    }
}

/// The length of a cell, with so many ranks. For two it is a [`CHUNK`].
#[inline]
pub fn cell_bytes(ranks: usize) -> usize {
    (2 * CHUNK / ranks) & !(LINE - 1)
}

/// A cell for each ordered pair of ranks, for a pairwise exchange.
///
/// A pair has two cells, and a rank fills next the cell that it has just read. Those cache lines
/// are its own by then, so each crosses between the cores once in an exchange. With a fixed writer
/// it would cross twice. Nor need a rank wait to hear that its last block was read.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    block: &'a Block,
    ranks: usize,
    is_swapped: bool,
}

impl<'a> Cells<'a> {
    /// The first `len` bytes of the cell that `from` fills for `to` in this exchange.
    #[inline]
    pub fn get(self, from: usize, to: usize, len: usize) -> BytesMut<'a> {
        let (row, column) = match self.is_swapped {
            true => (to, from),
            false => (from, to),
        };
        let index = row * (self.ranks - 1) + column - usize::from(column > row);
        self.block.bytes(index * cell_bytes(self.ranks), len)
    }
}
