//! Slots in the region, in which the members of a lane post data for each other.
//!
//! Data of up to [`INLINE`] bytes lies in the slot. Longer data lies in its writer's *stage*, or in
//! the [`Cells`] of a pair of ranks. `protocol` says when each may be touched, and `pool` provides
//! the memory. A rank that leaves a [`Call`] half way puts its lane out of step.

mod call;
mod caller;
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

use ht_core::LINE;
use ht_core::internal::{List, Proximity};
use spin::{Mutex, MutexGuard};

pub use call::Call;
pub use caller::Caller;
pub use pool::Offer;
#[cfg(feature = "dynamic-processes")]
pub use pool::sweep_slots;
pub use protocol::{INLINE, Ranks};
pub use signature::{Kind, Signature};

use crate::buffer::{BytesMut, Scratch};
use crate::group::Group;
use crate::{Error, ErrorClass, Result};
use pool::Block;
use protocol::{CHUNKS, Protocol};

/// Up to this many ranks all read each other's posts. More form a tree with this many branches.
pub const RADIX: usize = 8;
/// The most bytes that a post can hold.
pub const CHUNK: usize = 64 << 10;
const STAGE_BYTES: usize = CHUNKS * CHUNK;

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

/// One rank's hold on a lane's slots.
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
    /// Of the first other rank, which stands for all readers.
    proximity: Proximity,
    /// It keeps the memory of members from other jobs mapped.
    members: Group,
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

    /// Holds them for one call.
    #[inline(always)]
    pub fn hold(slots: &Mutex<Self>) -> Result<MutexGuard<'_, Self>> {
        let cause = "two blocking collectives run on one communicator at once";
        slots.try_lock().ok_or(Error::new(ErrorClass::Other, cause))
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
