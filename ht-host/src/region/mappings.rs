//! The parts of window memory that this process has mapped.
//!
//! Small ranges share the mapping of their chunk, since the kernel limits the number of mappings.
//! Some idle chunks stay mapped, so that copies from a peer's buffer find their pages in place.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::ptr::{self, NonNull};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ht_core::internal::CHUNK;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};
use rustix::process::{Resource, getrlimit};

const MOST_IDLE_CHUNKS: usize = 4096;
/// Idle chunks take no more than one part in this many of `ulimit -v`.
const IDLE_SHARE: usize = 64;

/// It is the process's, because `fork` is.
static MAPPINGS: Mutex<Mappings> = Mutex::new(Mappings::new());

pub(crate) fn lock() -> MutexGuard<'static, Mappings> {
    MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The most bytes that this process may have mapped.
pub fn address_space() -> usize {
    let limit = getrlimit(Resource::As).current;
    limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX))
}

/// Whole pages of a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pages {
    pub file: RawFd,
    pub start: usize,
    pub end: usize,
}

impl Pages {
    pub fn length(self) -> usize {
        self.end - self.start
    }
}

struct Mapping {
    pages: Pages,
    users: usize,
    /// Whether it holds memory of a rank of this process.
    is_own: bool,
    /// Whether it stays when it has no users.
    is_chunk: bool,
    is_in_idle_queue: bool,
}

pub(crate) struct Mappings {
    by_address: BTreeMap<usize, Mapping>,
    addresses: BTreeMap<Pages, usize>,
    /// Chunks, in the order in which they fell idle. Some may be in use again.
    idle: VecDeque<usize>,
    most_idle: usize,
}

impl Mappings {
    pub const fn new() -> Self {
        Self {
            by_address: BTreeMap::new(),
            addresses: BTreeMap::new(),
            idle: VecDeque::new(),
            most_idle: 0,
        }
    }

    /// Maps a range of a file of `size` bytes, or counts one more user of its mapping.
    pub fn map(
        &mut self,
        (file, size): (BorrowedFd<'_>, usize),
        range: Range<usize>,
        is_own: bool,
    ) -> Option<NonNull<u8>> {
        let page = rustix::param::page_size();
        let is_chunk = range.start / CHUNK == (range.end - 1) / CHUNK;
        let grain = if is_chunk { CHUNK } else { page };
        let pages = Pages {
            file: file.as_raw_fd(),
            start: range.start / grain * grain,
            end: (range.end.next_multiple_of(grain)).min(size.next_multiple_of(page)),
        };
        let address = match self.addresses.get(&pages) {
            Some(&address) => address,
            None => self.add(file, pages, is_chunk)?,
        };
        let mapping = self.by_address.get_mut(&address)?;
        mapping.users += 1;
        mapping.is_own |= is_own;
        let address = address + (range.start - pages.start);
        NonNull::new(ptr::with_exposed_provenance_mut(address))
    }

    fn add(&mut self, file: BorrowedFd<'_>, pages: Pages, is_chunk: bool) -> Option<usize> {
        let (access, offset) = (ProtFlags::READ | ProtFlags::WRITE, pages.start as u64);
        let (anywhere, length) = (ptr::null_mut(), pages.length());
        // SAFETY: the kernel picks an unused address.
        let map = || unsafe { mmap(anywhere, length, access, MapFlags::SHARED, file, offset) }.ok();
        let start = map().or_else(|| {
            self.keep_idle(0);
            map()
        })?;
        // SAFETY: the advice changes no contents. Without it, a core dump would touch every page.
        unsafe { madvise(start, length, Advice::LinuxDontDump).ok() };
        self.most_idle = MOST_IDLE_CHUNKS.min(address_space() / IDLE_SHARE / CHUNK);
        let mapping = Mapping {
            pages,
            users: 0,
            is_own: false,
            is_chunk,
            is_in_idle_queue: false,
        };
        let address = start.expose_provenance();
        self.by_address.insert(address, mapping);
        self.addresses.insert(pages, address);
        Some(address)
    }

    /// Counts one user less.
    ///
    /// # Safety
    /// `start` came from [`map`](Self::map), and that user has done with it.
    pub unsafe fn unmap(&mut self, start: *const u8) {
        let found = self.by_address.range_mut(..=start.addr()).next_back();
        // A forked child has pointers from its parent's mappings, which are not listed.
        let Some((&address, mapping)) =
            found.filter(|(address, mapping)| start.addr() - **address < mapping.pages.length())
        else {
            return;
        };
        mapping.users -= 1;
        if mapping.users == 0 && !mapping.is_chunk {
            // SAFETY: it has no users.
            unsafe { self.remove(address) };
        } else if mapping.users == 0 && !std::mem::replace(&mut mapping.is_in_idle_queue, true) {
            self.idle.push_back(address);
            self.keep_idle(self.most_idle);
        }
    }

    fn keep_idle(&mut self, most: usize) {
        while self.idle.len() > most
            && let Some(address) = self.idle.pop_front()
            && let Some(mapping) = self.by_address.get_mut(&address)
        {
            mapping.is_in_idle_queue = false;
            if mapping.users == 0 {
                // SAFETY: it has no users.
                unsafe { self.remove(address) };
            }
        }
    }

    /// # Safety
    /// The mapping is not used again.
    unsafe fn remove(&mut self, address: usize) {
        if let Some(Mapping { pages, .. }) = self.by_address.remove(&address) {
            self.addresses.remove(&pages);
            // SAFETY: `add` mapped exactly these pages, and nothing uses them any more.
            unsafe { munmap(ptr::with_exposed_provenance_mut(address), pages.length()).ok() };
        }
    }

    /// The offset in `file` of the `length` bytes at `start`, if they lie in one mapping.
    pub fn offset_of(&self, file: BorrowedFd<'_>, start: usize, length: usize) -> Option<usize> {
        let (address, Mapping { pages, .. }) = self.by_address.range(..=start).next_back()?;
        let room = pages.length().checked_sub(start - address)?;
        (pages.file == file.as_raw_fd() && length <= room).then(|| pages.end - room)
    }

    /// Each mapping in the order of its pages: its address, those pages, and whether it holds
    /// memory that a rank of this process has allocated.
    pub fn all(&self) -> impl Iterator<Item = (usize, Pages, bool)> {
        self.addresses.iter().map(|(&pages, &address)| {
            let mapping = &self.by_address[&address];
            (address, pages, mapping.is_own && mapping.users != 0)
        })
    }
}

/// A region's file. Dropping it unmaps what is left of its window memory.
#[derive(Debug)]
pub(super) struct RegionFile(pub OwnedFd);

impl Drop for RegionFile {
    fn drop(&mut self) {
        let (mappings, file) = (&mut *lock(), self.0.as_raw_fd());
        let of_file = mappings.all().filter(|(_, pages, _)| pages.file == file);
        for address in of_file.map(|(address, ..)| address).collect::<Vec<_>>() {
            // SAFETY: a mapping is valid only while its pager lives, and each pager keeps the file.
            unsafe { mappings.remove(address) };
        }
        (mappings.idle).retain(|address| mappings.by_address.contains_key(address));
    }
}
