//! One rank's share of the window memory, and its way to that of the others.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::fd::AsFd;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ht_core::internal::Pager;
use ht_core::{Capacity, Error, LINE, Layout, Result};

use super::fork;
use super::free_ranges::FreeRanges;
use super::quota::{Quota, punch};
use crate::guests::Roster;
use crate::region::{Memory, mappings};

const PAGE: usize = 4096;
const FULL: Error = Error::Full(Capacity::Window);

pub(crate) struct Windows {
    memory: Arc<Memory>,
    roster: Arc<Roster>,
    own: Range<usize>,
    generation: usize,
    heap: Mutex<Heap>,
}

#[derive(Default)]
struct Heap {
    free: FreeRanges,
    /// By offset.
    blocks: BTreeMap<usize, Block>,
    quota: Quota,
}

struct Block {
    length: usize,
    address: Option<NonNull<u8>>,
}

// SAFETY: a mapping belongs to no one thread.
unsafe impl Send for Block {}

impl Windows {
    pub fn new(roster: &Arc<Roster>) -> Self {
        let memory = &roster.memory;
        let (own, mut heap) = (memory.layout().window(roster.rank), Heap::default());
        heap.free.give(own.clone());
        Self {
            memory: Arc::clone(memory),
            roster: Arc::clone(roster),
            own,
            generation: fork::generation(),
            heap: Mutex::new(heap),
        }
    }

    /// A forked child is not the rank, and must leave the job's memory alone.
    fn is_inherited(&self) -> bool {
        self.generation != fork::generation()
    }

    fn heap(&self) -> Option<MutexGuard<'_, Heap>> {
        (!self.is_inherited()).then(|| self.heap.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

// SAFETY: mappings are shared ones of whole pages of the file, and each counts its users.
unsafe impl Pager for Windows {
    fn allocate(&self, length: usize) -> Result<usize> {
        let length = length.max(1).checked_next_multiple_of(LINE).ok_or(FULL)?;
        let align = if length >= 4 * PAGE { PAGE } else { LINE };
        let heap = &mut *self.heap().ok_or(FULL)?;
        // The machine is asked first, so that no caller turns to private memory in vain.
        if length > isize::MAX as usize || !heap.quota.reserve(&self.memory, length) {
            return Err(Error::Full(Capacity::Machine));
        }
        let Some(offset) = heap.free.take(length, align) else {
            heap.quota.release(&self.memory, length);
            return Err(FULL);
        };
        let address = None;
        heap.blocks.insert(offset, Block { length, address });
        Ok(offset)
    }

    fn free(&self, offset: usize) -> Result<()> {
        let Some(mut heap) = self.heap() else {
            return Ok(());
        };
        let Block { length, address } =
            (heap.blocks.remove(&offset)).ok_or(Error::OutOfRange { offset, length: 0 })?;
        if let Some(address) = address {
            // SAFETY: a block's address is valid only until it is freed.
            unsafe { self.unmap(address.as_ptr()) };
        }
        let page = rustix::param::page_size();
        let whole_pages = offset.next_multiple_of(page)..(offset + length) / page * page;
        if !whole_pages.is_empty() {
            punch(&self.memory, whole_pages);
        }
        heap.quota.release(&self.memory, length);
        heap.free.give(offset..offset + length);
        Ok(())
    }

    fn address(&self, offset: usize) -> Option<NonNull<u8>> {
        let mut heap = self.heap()?;
        let block = heap.blocks.get_mut(&offset)?;
        let map = || self.map(self.roster.rank, offset, block.length);
        block.address = block.address.or_else(map);
        block.address
    }

    unsafe fn discard(&self, offset: usize, length: usize) -> bool {
        !self.is_inherited() && punch(&self.memory, offset..offset + length)
    }

    fn home_of_guest(&self, peer: usize) -> Option<(Layout, usize)> {
        self.roster.is_guest(peer).then_some(())?;
        (self.roster).with_guest(peer, |job, rank| (*job.memory.layout(), rank))
    }

    fn map(&self, owner: usize, offset: usize, length: usize) -> Option<NonNull<u8>> {
        let range = offset..offset.checked_add(length)?;
        let map = |memory: &Memory, is_own| {
            let size = memory.layout().size();
            (!range.is_empty() && range.end <= size && !self.is_inherited()).then_some(())?;
            mappings::lock().map((memory.as_fd(), size), range, is_own)
        };
        match self.roster.is_guest(owner) {
            true => (self.roster).with_guest(owner, |job, _| map(&job.memory, false))?,
            false => map(&self.memory, self.own.contains(&offset)),
        }
    }

    unsafe fn unmap(&self, start: *const u8) {
        // SAFETY: `map` took `start` from this table, and its user is done with it.
        unsafe { mappings::lock().unmap(start) }
    }

    fn offset_of(&self, start: *const u8, length: usize) -> Option<usize> {
        mappings::lock().offset_of(self.memory.as_fd(), start.addr(), length)
    }
}

#[cfg(test)]
mod tests {
    use super::super::quota::resident;
    use super::*;
    use crate::Options;
    use crate::guests::{Guests, Membership};

    fn pair() -> [Windows; 2] {
        let settings = Options::default().settings(2).unwrap();
        let memory = Arc::new(Memory::create(2, &settings).unwrap());
        let job = Membership::unsupervised(&Options::default(), &settings).unwrap();
        [0, 1].map(|rank| Windows::new(&Guests::new(&memory, rank, job.clone()).roster))
    }

    fn write(windows: &Windows, offset: usize, value: u8) {
        // SAFETY: the byte is mapped, and only this thread has the region.
        unsafe { windows.map(0, offset, 1).unwrap().write(value) }
    }

    #[test]
    fn a_block_costs_its_touched_pages_until_it_is_freed() {
        let [owner, peer] = pair();
        let (before, length) = (resident(&owner.memory), 40 << 20);
        let [block, neighbour] = [length + LINE, LINE].map(|size| owner.allocate(size).unwrap());
        assert_eq!(neighbour, block + length + LINE);
        let address = owner.address(block).unwrap().as_ptr();
        assert_eq!(peer.offset_of(address, length), Some(block));
        assert_eq!(resident(&owner.memory), before);

        write(&peer, block + length / 2, 7);
        write(&peer, neighbour, 8);
        let touched = resident(&owner.memory) - before;
        // SAFETY: it is inside the block.
        assert_eq!(unsafe { *address.add(length / 2) }, 7);
        owner.free(block).unwrap();
        assert_eq!(resident(&owner.memory) - before, touched / 2);
        assert_eq!(peer.offset_of(address, length), None);
        // SAFETY: that block is still allocated.
        assert_eq!(unsafe { owner.address(neighbour).unwrap().read() }, 8);
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn ranks_together_get_no_more_than_the_machine_has() {
        let [first, second] = pair();
        let most = (super::super::quota::free_memory().unwrap() / 10 * 7) as usize;
        let block = first.allocate(most).unwrap();
        assert_eq!(second.allocate(most), Err(Error::Full(Capacity::Machine)));
        first.free(block).unwrap();
        assert!(second.allocate(most).is_ok());
    }
}
