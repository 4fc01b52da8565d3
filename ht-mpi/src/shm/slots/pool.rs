//! The window memory for slots, stages and cells.
//!
//! Freeing a communicator waits for nobody, so its slots stay in the pool. Whenever a rank claims
//! new ones, it first leaves those that it no longer uses, and frees those that all have left.

use core::any::Any;
use core::cell::OnceCell;
use core::mem::take;
use std::sync::Arc;

use ht_core::Region;
use ht_core::atomic::AtomicU64;
use ht_core::internal::{List, Proximity};
use spin::{Mutex, MutexGuard};

use super::protocol::{Protocol, RankWords};
use super::{Caller, Room, STAGE_BYTES, Slots, cell_bytes};
use crate::buffer::{BytesMut, Scratch};
use crate::comm::Communicator;
use crate::comm::lane::Lane;
use crate::engine::Engine;
use crate::group::Peer;
use crate::shm::refusal;
use crate::{Error, ErrorClass, Result};

/// The most lanes for which a rank holds slots.
const MOST_CLAIMS: usize = 96;
/// So many of them are kept for blocking collectives.
const BLOCKING_CLAIMS: usize = 32;
/// The pool takes no more than one part in this many of a rank's window memory.
const WINDOW_SHARE: usize = 8;

pub(super) const OUTSIDE: Error = Error::new(
    ErrorClass::Intern,
    "a collective's data lies outside its rank's memory",
);

/// Window memory that stays mapped until [`Pool::release`] takes it. The default is empty.
pub(super) struct Block {
    offset: usize,
    region: Region<'static>,
    /// Whether this rank allocated it, and so frees it.
    is_own: bool,
}

impl Default for Block {
    fn default() -> Self {
        Self {
            offset: 0,
            // SAFETY: it has no bytes.
            region: unsafe { Region::new(core::ptr::NonNull::<AtomicU64>::dangling().cast(), 0) },
            is_own: false,
        }
    }
}

impl Block {
    /// Maps the block that `owner` says it has at `offset`.
    pub fn map(engine: &Engine, owner: Peer, offset: u64, bytes: usize) -> Result<Self> {
        let owner = engine.place_of(owner);
        let (layout, rank) = engine.fabric().home_of(owner);
        let window = layout.window(rank);
        let is_inside = |start: &usize| window.contains(start) && bytes <= window.end - start;
        let offset = (usize::try_from(offset).ok().filter(is_inside)).ok_or(OUTSIDE)?;
        // SAFETY: its bytes are reached only in calls that borrow both the block and the engine.
        let region = unsafe { engine.fabric().map_block(owner, offset, bytes) };
        Ok(Self {
            offset,
            region: region.map_err(|error| refusal(error, bytes))?,
            is_own: false,
        })
    }

    #[inline(always)]
    pub fn is_mapped(&self) -> bool {
        self.region.size() != 0
    }

    #[inline(always)]
    pub fn bytes(&self, offset: usize, len: usize) -> BytesMut<'_> {
        // SAFETY: `pointer` checks the range, and the block is mapped while it is borrowed.
        unsafe { BytesMut::new(self.region.pointer(offset, len), len) }
    }

    #[inline(always)]
    pub fn prefetch_to_write(&self, offset: usize) {
        self.region.prefetch_to_write(offset);
    }

    #[inline(always)]
    pub fn words(&self) -> &[RankWords] {
        let len = self.region.size() / size_of::<RankWords>();
        // SAFETY: the block starts at a cache line, and is mapped while it is borrowed.
        unsafe { core::slice::from_raw_parts(self.region.pointer(0, 0).cast(), len) }
    }
}

/// The slots that a rank has claimed and not given back.
#[derive(Default)]
struct Pool {
    claims: heapless::Vec<Arc<Mutex<Slots>>, MOST_CLAIMS>,
    /// Of window memory.
    bytes: usize,
}

fn pool(engine: &Engine) -> MutexGuard<'_, Pool> {
    engine.shm_state.get::<Mutex<Pool>>().lock()
}

impl Pool {
    fn allocate(&mut self, engine: &Engine, bytes: usize) -> Option<Block> {
        let place = engine.place_of(engine.me());
        let window = engine.fabric().layout().window(place);
        if self.bytes + bytes > window.len() / WINDOW_SHARE {
            return None;
        }
        let offset = engine.allocate_window(bytes).ok()?;
        let block = Block::map(engine, engine.me(), offset as u64, bytes);
        let mut block = block.inspect_err(|_| _ = engine.free_window(offset)).ok()?;
        (block.is_own, self.bytes) = (true, self.bytes + bytes);
        Some(block)
    }

    fn release(&mut self, engine: &Engine, block: Block) {
        if block.is_mapped() {
            // SAFETY: all access borrows the block, which ends here.
            unsafe { engine.fabric().unmap(block.region.pointer(0, 0)) }
        }
        if block.is_own {
            // It fails only for an offset that was never allocated.
            let _ = engine.free_window(block.offset);
            self.bytes -= block.region.size();
        }
    }

    /// Gives back what belonged to lanes that have gone.
    fn sweep(&mut self, engine: &Engine) {
        for index in (0..self.claims.len()).rev() {
            let unused = Arc::get_mut(&mut self.claims[index]).map(Mutex::get_mut);
            if unused.is_some_and(|slots| slots.try_leave()) {
                let claim = self.claims.swap_remove(index);
                let slots = &mut *claim.lock();
                let words = take(&mut slots.words);
                let own = [slots.stage.take(), slots.cells.take(), Some(words)];
                let peers = slots.peer_stages.iter_mut().map(OnceCell::take);
                (peers.chain(own).flatten()).for_each(|block| self.release(engine, block));
            }
        }
    }
}

/// Gives back what belonged to lanes that have gone, and with it their ties to other jobs.
#[cfg(feature = "dynamic-processes")]
pub fn sweep_slots(engine: &Engine) {
    pool(engine).sweep(engine);
}

fn words_bytes(ranks: usize) -> usize {
    ranks * size_of::<RankWords>()
}

fn cells_bytes(ranks: usize) -> usize {
    ranks * (ranks - 1) * cell_bytes(ranks)
}

/// A place in the pool, for slots on which the members have yet to agree. If it is dropped, its
/// memory stays allocated, since others may use it.
pub struct Offer<'a> {
    caller: &'a Caller<'a>,
    slots: Arc<Mutex<Slots>>,
    may_be_used: bool,
}

impl<'a> Offer<'a> {
    /// `None` if the pool is full. Rank 0 also provides the memory.
    pub fn new(caller: &'a Caller<'a>) -> Option<Self> {
        let Caller { engine, comm, .. } = *caller;
        let (mut pool, store, size) = (pool(engine), engine.store(), comm.size());
        pool.sweep(engine);
        let kept_free = caller.ticket.map_or(0, |_| BLOCKING_CLAIMS);
        if pool.claims.len() + kept_free >= MOST_CLAIMS {
            return None;
        }
        let mut slots = Slots {
            protocol: Protocol::new(store, comm.rank(), size).ok()?,
            words: Block::default(),
            stage: None,
            cells: None,
            is_swapped: false,
            peer_stages: List::collect(store, (0..size).map(|_| OnceCell::new())).ok()?,
            scratch: Scratch::new(store, 0).ok()?,
            proximity: Proximity::UNKNOWN,
            members: comm.group().clone(),
        };
        if comm.rank() == 0 {
            slots.words = pool.allocate(engine, words_bytes(size))?;
            let start = slots.words.bytes(0, words_bytes(size)).as_mut_ptr();
            // SAFETY: the range was checked, and no other rank knows of the block yet.
            unsafe { start.write_bytes(0, words_bytes(size)) };
        }
        let slots = Arc::new(Mutex::new(slots));
        pool.claims.push(slots.clone()).ok()?;
        Some(Self {
            caller,
            slots,
            may_be_used: true,
        })
    }

    /// Where the slots are, on rank 0. On other ranks it is 0.
    pub fn offset(&self) -> u64 {
        self.slots.lock().words.offset as u64
    }

    /// Maps the slots that rank 0 offered at `offset`. False if this rank cannot.
    pub fn map(&self, offset: u64) -> bool {
        let Caller { engine, comm, .. } = *self.caller;
        let mapped = || Block::map(engine, comm.peer(0), offset, words_bytes(comm.size()));
        comm.rank() == 0 || (mapped().map(|block| self.slots.lock().words = block)).is_ok()
    }

    /// Gives the lane the slots, which all members have mapped.
    pub fn accept(self) {
        self.caller.lane().call_once(|| self.slots.clone());
    }

    /// Takes it back, once all members know that they will not use it.
    pub fn withdraw(mut self) {
        self.may_be_used = false;
    }
}

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        if self.caller.lane().is_completed() {
            return;
        }
        let mut pool = pool(self.caller.engine);
        pool.claims.retain(|claim| !Arc::ptr_eq(claim, &self.slots));
        let mut block = take(&mut self.slots.lock().words);
        block.is_own &= !self.may_be_used;
        pool.release(self.caller.engine, block);
    }
}

impl Slots {
    fn try_leave(&self) -> bool {
        (self.protocol).try_leave(self.words.words(), |rank| self.members.has_ended(rank))
    }

    /// Those of `lane`, if it has claimed any.
    #[inline(always)]
    pub fn of(lane: &Lane) -> Option<&Mutex<Self>> {
        let slots: &dyn Any = &**lane.get()?;
        debug_assert!(slots.is::<Mutex<Self>>());
        // SAFETY: only `Offer::accept` fills a lane. A downcast would cost an indirect call.
        Some(unsafe { &*core::ptr::from_ref(slots).cast() })
    }

    /// Allocates this rank's stage. False if it has no room.
    pub fn offer_stage(&mut self, engine: &Engine) -> bool {
        let stage = pool(engine).allocate(engine, STAGE_BYTES);
        let stage = self.stage.insert(stage.unwrap_or_default());
        (self.protocol).announce_stage(self.words.words(), stage.offset);
        stage.is_mapped()
    }

    /// Allocates the cells on rank 0, since they last as long as the slots. Gives their offset, or 0.
    pub fn offer_cells(&mut self, engine: &Engine) -> u64 {
        let allocate = || pool(engine).allocate(engine, cells_bytes(self.protocol.size()));
        let cells = (self.protocol.rank == 0).then(allocate).flatten();
        self.cells.insert(cells.unwrap_or_default()).offset as u64
    }

    /// Maps the cells that rank 0 offered at `offset`. False if this rank does not have them.
    pub fn map_cells(&mut self, engine: &Engine, comm: &Communicator, offset: u64) -> bool {
        if comm.rank() != 0 {
            let cells = Block::map(engine, comm.peer(0), offset, cells_bytes(comm.size()));
            self.cells = Some(cells.unwrap_or_default());
        }
        self.has(Room::Cells) == Some(true)
    }

    /// Gives back a stage or cells that some member did not get.
    pub fn refuse(&mut self, engine: &Engine, room: Room) {
        let place = match room {
            Room::Stage => &mut self.stage,
            _ => &mut self.cells,
        };
        if let Some(block) = place {
            pool(engine).release(engine, take(block));
        }
    }
}
