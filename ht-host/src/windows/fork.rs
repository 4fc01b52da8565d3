//! Makes window memory private in a forked child, as the rest of a process's memory is.
//!
//! The child copies the touched pages of its parent's blocks while the parent waits. All other
//! mappings become copy-on-write, and so do those if the machine has no room for the copy.
//! `system`, `popen` and `posix_spawn` run no handlers, and need none.

use std::cell::Cell;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{MutexGuard, Once};
use std::{mem, ptr, slice};

use rustix::fs::{SeekFrom, seek};
use rustix::io::retry_on_intr;
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use rustix::pipe::{PipeFlags, pipe_with};

use super::quota::free_memory;
use crate::region::mappings::{self, Mappings, Pages};

/// A smaller copy is made without a check of the free memory.
const SMALL_COPY: usize = 16 << 20;

static GENERATION: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// With no destructor, so that it is there even while a thread ends.
    static UNDER_WAY: Cell<Option<mem::ManuallyDrop<Fork>>> = const { Cell::new(None) };
}

struct Fork {
    mappings: MutexGuard<'static, Mappings>,
    copies: bool,
    /// A pipe that the child closes when it has its copy.
    done: Option<(OwnedFd, OwnedFd)>,
}

/// A number that is different in a child that is forked from now on.
pub(super) fn generation() -> usize {
    static HANDLERS: Once = Once::new();
    // SAFETY: the handlers take no arguments, and the C library forgets them if HT is unloaded.
    HANDLERS.call_once(|| unsafe {
        libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child));
    });
    GENERATION.load(Relaxed)
}

extern "C" fn prepare() {
    let (mappings, mut extents) = (mappings::lock(), Extents::default());
    let mut bytes = 0usize;
    for (_, pages, _) in mappings.all().filter(|&(.., is_own)| is_own) {
        extents.each(pages, |data| bytes = bytes.saturating_add(data.len()));
    }
    let copies = bytes < SMALL_COPY || free_memory().is_none_or(|free| (bytes as u64) < free / 2);
    let waits = copies && mappings.all().any(|(.., is_own)| is_own);
    let done = waits.then(|| pipe_with(PipeFlags::CLOEXEC).ok()).flatten();
    UNDER_WAY.set(Some(mem::ManuallyDrop::new(Fork {
        mappings,
        copies,
        done,
    })));
}

extern "C" fn in_parent() {
    let mut fork = UNDER_WAY.take().map(mem::ManuallyDrop::into_inner);
    // The mappings stay locked until the child has its copy.
    if let Some((reader, writer)) = fork.as_mut().and_then(|fork| fork.done.take()) {
        drop(writer);
        retry_on_intr(|| rustix::io::read(&reader, &mut [0u8])).ok();
    }
}

/// The parent may have had other threads, so this neither allocates nor frees.
extern "C" fn in_child() {
    GENERATION.fetch_add(1, Relaxed);
    let Some(mut fork) = UNDER_WAY.take().map(mem::ManuallyDrop::into_inner) else {
        return;
    };
    let inherited = mem::ManuallyDrop::new(mem::replace(&mut *fork.mappings, Mappings::new()));
    let mut extents = Extents::default();
    for (address, pages, is_own) in inherited.all() {
        let (start, length) = (ptr::with_exposed_provenance_mut(address), pages.length());
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
        let file = borrow(pages.file);
        // SAFETY: this is the only thread, and the mapping is replaced by one with its contents.
        // If that fails, a fault is better than a store that reaches the job.
        unsafe {
            if is_own && fork.copies && mmap_anonymous(start, length, access, flags).is_ok() {
                extents.each(pages, |data| {
                    let to = start.cast::<u8>().add(data.start - pages.start);
                    read_all(file, data.start, slice::from_raw_parts_mut(to, data.len()));
                });
            } else if mmap(start, length, access, flags, file, pages.start as u64).is_err() {
                munmap(start, length).ok();
            }
        }
    }
}

fn borrow<'a>(file: RawFd) -> BorrowedFd<'a> {
    // SAFETY: a file stays open while it has mappings, and the handlers hold their lock.
    unsafe { BorrowedFd::borrow_raw(file) }
}

fn read_all(file: BorrowedFd<'_>, offset: usize, bytes: &mut [u8]) {
    let mut done = 0;
    while let Ok(count @ 1..) =
        retry_on_intr(|| rustix::io::pread(file, &mut bytes[done..], (offset + done) as u64))
    {
        done += count;
    }
}

/// Finds the touched pages. It remembers the last run of them, since a search reads it to its end.
#[derive(Default)]
struct Extents {
    file: RawFd,
    last: Range<usize>,
}

impl Extents {
    fn each(&mut self, pages: Pages, mut each: impl FnMut(Range<usize>)) {
        let find = |from| seek(borrow(pages.file), from).ok().map(|at| at as usize);
        let mut at = pages.start;
        while at < pages.end {
            if self.file != pages.file || !self.last.contains(&at) {
                let start = find(SeekFrom::Data(at as u64)).filter(|&start| start < pages.end);
                let Some(start) = start else { return };
                let end = find(SeekFrom::Hole(start as u64)).unwrap_or(pages.end);
                (self.file, self.last, at) = (pages.file, start..end, start);
            }
            let end = self.last.end.min(pages.end);
            each(at..end);
            at = end;
        }
    }
}
