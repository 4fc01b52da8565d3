//! A region on the heap, where AddressSanitizer guards it, and ranks that never sleep.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ht_core::{CopyError, Features, LINE, Layout, Platform, Reach, Region};

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code)] [u8; LINE]);

pub struct Bench {
    lines: NonNull<[Line]>,
    /// Each rank's mapped addresses: what the kernel would let a peer copy to or from.
    pub mapped: Mutex<Vec<(usize, Range<usize>)>>,
    start: Instant,
}

// SAFETY: the lines are plain memory, reached only through raw pointers.
unsafe impl Send for Bench {}
// SAFETY: as above.
unsafe impl Sync for Bench {}

impl Bench {
    pub fn new(size: usize) -> Arc<Self> {
        let mut lines = Box::<[Line]>::new_uninit_slice(size.div_ceil(LINE));
        // SAFETY: zeroes are lines. One call is much faster under a fuzzer than a loop.
        let lines = unsafe {
            lines.as_mut_ptr().write_bytes(0, lines.len());
            lines.assume_init()
        };
        Arc::new(Self {
            lines: NonNull::from_mut(Box::leak(lines)),
            mapped: Mutex::default(),
            start: Instant::now(),
        })
    }

    pub fn region(&self) -> Region<'_> {
        // SAFETY: the lines live as long as the borrow, and have no references into them.
        unsafe { Region::new(self.lines.cast(), self.lines.len() * LINE) }
    }

    pub fn rank(self: &Arc<Self>, rank: usize, layout: Layout) -> Rank {
        Rank {
            bench: self.clone(),
            rank,
            layout,
            features: Features::SHARED_ATOMICS,
            reach: Reach::None,
        }
    }

    fn resolve(&self, peer: usize, address: u64, length: usize) -> Result<*mut u8, CopyError> {
        let start = address as usize;
        let holds = |(owner, range): &(usize, Range<usize>)| {
            *owner == peer && range.contains(&start) && length <= range.end - start
        };
        let is_mapped = self.mapped.lock().unwrap().iter().any(holds);
        (is_mapped.then(|| ptr::with_exposed_provenance_mut(start))).ok_or(CopyError::Fault)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        // SAFETY: it was leaked from a box.
        drop(unsafe { Box::from_raw(self.lines.as_ptr()) });
    }
}

pub struct Rank {
    bench: Arc<Bench>,
    rank: usize,
    layout: Layout,
    pub features: Features,
    pub reach: Reach,
}

// SAFETY: the answers never change, the region stays in place, and the copies keep to their ranges.
unsafe impl Platform for Rank {
    fn rank(&self) -> usize {
        self.rank
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn region(&self) -> Region<'_> {
        self.bench.region()
    }

    fn features(&self) -> Features {
        self.features
    }

    fn now(&self) -> Duration {
        self.bench.start.elapsed()
    }

    fn ring(&self, _: usize) {}

    fn arm(&self) -> u32 {
        0
    }

    fn sleep(&self, _: u32, _: Option<Duration>) {
        std::thread::yield_now();
    }

    fn reach(&self, _: usize) -> Reach {
        self.reach
    }

    unsafe fn read_peer(
        &self,
        peer: usize,
        from: u64,
        to: *mut u8,
        length: usize,
    ) -> Result<(), CopyError> {
        let from = self.bench.resolve(peer, from, length)?;
        // SAFETY: the peer's range is mapped, and the caller vouches for the other.
        unsafe { to.copy_from(from, length) };
        Ok(())
    }

    unsafe fn write_peer(
        &self,
        peer: usize,
        from: *const u8,
        to: u64,
        length: usize,
    ) -> Result<(), CopyError> {
        let to = self.bench.resolve(peer, to, length)?;
        // SAFETY: as above.
        unsafe { to.copy_from(from, length) };
        Ok(())
    }
}
