//! Peers' window memory, which a Linux rank maps on demand.

use std::vec::Vec;

use ht_core::{Capacity, Region};

use crate::engine::Engine;
use crate::group::Peer;
use crate::{Error, ErrorClass, Result};

/// What this rank has mapped for one window, beside its own blocks.
#[derive(Default)]
pub(crate) struct Mappings {
    starts: Vec<*mut u8>,
    /// The offset, length and address of a contiguous shared window, which is mapped in one piece.
    whole: Option<(usize, usize, *mut u8)>,
    /// The member that has allocated it.
    owner_of_whole: Option<Peer>,
}

impl Mappings {
    /// Maps all of a contiguous shared window, unless this rank `allocated` it at some address.
    pub fn map_whole(
        &mut self,
        engine: &Engine,
        (owner, offset): (Peer, usize),
        len: usize,
        allocated: *mut u8,
    ) -> Result<*mut u8> {
        let start = match allocated.is_null() {
            true => self.memory(engine, (owner, offset), len)?,
            false => allocated,
        };
        (self.whole, self.owner_of_whole) = (Some((offset, len, start)), Some(owner));
        Ok(start)
    }

    /// The offset of an address in the whole, if there is a whole.
    pub fn offset_in_whole(&self, address: *mut u8) -> Option<usize> {
        (self.whole).map(|(offset, _, start)| offset + (address.addr() - start.addr()))
    }

    /// In whose job's region the memory of `member` lies.
    pub fn owner_for(&self, member: Peer) -> Peer {
        self.owner_of_whole.unwrap_or(member)
    }

    /// Where a member's `size` bytes at `offset` are.
    pub fn memory(
        &mut self,
        engine: &Engine,
        (owner, offset): (Peer, usize),
        size: usize,
    ) -> Result<*mut u8> {
        if let Some((first, len, start)) = self.whole
            && let Some(position) = offset.checked_sub(first)
            && len.checked_sub(position).is_some_and(|room| size <= room)
        {
            return Ok(start.wrapping_add(position));
        }
        let start = engine.fabric().map(engine.place_of(owner), offset, size);
        let start = start.map_err(|error| refusal(error, size))?;
        self.starts.push(start);
        Ok(start)
    }

    /// A member's control block or outbox, until [`unmap`](Self::unmap).
    pub fn block(
        &mut self,
        engine: &Engine,
        (owner, offset): (Peer, usize),
        size: usize,
    ) -> Result<Region<'static>> {
        // SAFETY: only `unmap` ends the mapping, and its caller has done with the block.
        let block = unsafe {
            engine
                .fabric()
                .map_block(engine.place_of(owner), offset, size)
        };
        let block = block.map_err(|error| refusal(error, size))?;
        self.starts.push(block.pointer(0, 0));
        Ok(block)
    }

    /// # Safety
    /// Nothing that it has mapped is used again.
    pub unsafe fn unmap(&self, engine: &Engine) {
        // SAFETY: each start is the result of one mapping, which is no longer in use.
        (self.starts.iter()).for_each(|&start| unsafe { engine.fabric().unmap(start) });
    }
}

/// Why this rank cannot have, or map, `bytes` of window memory.
pub fn refusal(error: ht_core::Error, bytes: usize) -> Error {
    let cause = match error {
        ht_core::Error::Full(Capacity::Machine) => {
            "the machine, or the job's cgroup, has too little memory left: bytes"
        }
        ht_core::Error::Full(Capacity::AddressSpace) => {
            "window memory cannot be mapped (ulimit -v, vm.max_map_count): bytes"
        }
        ht_core::Error::OutOfRange { .. } => return Error::OUTSIDE_REGION,
        _ => return Error::no_window_memory(bytes),
    };
    Error::argument(ErrorClass::NoMem, cause, bytes)
}
