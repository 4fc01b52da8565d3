//! A [`Platform`] made of C callbacks.

use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::time::Duration;

use ht_core::{Backoff, Contents, Features, LINE, Layout, Pause, Platform, Region, Settings};
use ht_mpi::Result;

const NON_COHERENT: u32 = 1;
const ALIGNED_ONLY: u32 = 2;

/// How late a message from a peer with no doorbell may be noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(10);
const POLLS_BEFORE_SLEEP: u32 = 16;

/// `HT_Platform`. Its callbacks take plain values, so calling them is safe.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Description {
    version: u32,
    flags: u32,
    rank: u32,
    ranks: u32,
    region: *mut u8,
    region_size: usize,
    storage: *mut MaybeUninit<u8>,
    storage_size: usize,
    now: Option<extern "C" fn() -> u64>,
    abort: Option<extern "C" fn(i32, *const u8)>,
    sleep: Option<extern "C" fn(u32)>,
    ring: Option<extern "C" fn(u32)>,
    clean: Option<extern "C" fn(*const u8, usize)>,
    invalidate: Option<extern "C" fn(*const u8, usize)>,
}

impl Description {
    pub const VERSION: u32 = 1;

    /// What is wrong with it, if anything is.
    pub fn fault(&self) -> Option<&'static str> {
        let lacks_cache_calls = self.clean.is_none() || self.invalidate.is_none();
        Some(match self {
            Self { now: None, .. } | Self { abort: None, .. } => "now and abort are needed",
            _ if self.flags & !(NON_COHERENT | ALIGNED_ONLY) != 0 => "unknown flags",
            _ if self.flags & NON_COHERENT != 0 && lacks_cache_calls => {
                "clean and invalidate are needed"
            }
            _ if self.rank >= self.ranks => "rank is not below ranks",
            _ if self.region.is_null() || self.storage.is_null() => "region or storage is null",
            _ if !self.region.addr().is_multiple_of(LINE) => "region is not aligned to 64 bytes",
            _ => return None,
        })
    }

    /// # Safety
    /// It has no fault, and this is called once.
    pub unsafe fn storage(&self) -> &'static mut [MaybeUninit<u8>] {
        // SAFETY: the firmware gives this memory to the library alone.
        unsafe { core::slice::from_raw_parts_mut(self.storage, self.storage_size) }
    }

    pub fn now(&self) -> Duration {
        Duration::from_micros(self.now.map_or(0, |now| now()))
    }

    pub fn can_abort(&self) -> bool {
        self.abort.is_some()
    }

    pub fn abort(&self, code: i32, terminated_message: &[u8]) {
        if let Some(abort) = self.abort {
            abort(code, terminated_message.as_ptr());
        }
    }
}

pub struct Node {
    description: Description,
    layout: Layout,
    backoff: Backoff,
}

// SAFETY: the pointers are to memory that is the library's for good.
unsafe impl Send for Node {}
// SAFETY: as above.
unsafe impl Sync for Node {}

impl Node {
    /// The settings follow from the rank count and the region's size, as on every other chip.
    pub fn new(description: Description) -> Result<(Self, Settings)> {
        let ranks = description.ranks as usize;
        let settings = Settings::fitting(ranks, description.region_size)?;
        let node = Self {
            description,
            layout: Layout::new(ranks, &settings, Contents::Unknown)?,
            backoff: Backoff::new(LONGEST_SLEEP),
        };
        Ok((node, settings))
    }
}

// SAFETY: the description never changes, and the firmware vouches for it.
unsafe impl Platform for Node {
    fn rank(&self) -> usize {
        self.description.rank as usize
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn region(&self) -> Region<'_> {
        // SAFETY: `HT_Set_platform` refused a null or unaligned region, and the layout fits in it.
        unsafe {
            Region::new(
                NonNull::new_unchecked(self.description.region),
                self.layout.size(),
            )
        }
    }

    fn features(&self) -> Features {
        let when = |flag, feature| match self.description.flags & flag {
            0 => Features::BASE,
            _ => feature,
        };
        when(NON_COHERENT, Features::NON_COHERENT).with(when(ALIGNED_ONLY, Features::ALIGNED_ONLY))
    }

    fn now(&self) -> Duration {
        self.description.now()
    }

    fn ring(&self, peer: usize) {
        if let Some(ring) = self.description.ring {
            ring(peer as u32);
        }
    }

    /// The firmware's doorbell stays rung until a sleep has heard it.
    fn arm(&self) -> u32 {
        0
    }

    fn sleep(&self, _ticket: u32, deadline: Option<Duration>) {
        let left = deadline.map_or(LONGEST_SLEEP, |deadline| {
            deadline.saturating_sub(self.now())
        });
        if let Some(sleep) = self.description.sleep {
            sleep(left.as_micros().min(self.backoff.next_micros().into()) as u32);
        }
    }

    fn pause(&self, polls: u32) -> Pause {
        if polls == 0 {
            self.backoff.reset();
        }
        match polls >= POLLS_BEFORE_SLEEP && self.description.sleep.is_some() {
            true => Pause::Sleep,
            false => Pause::Poll,
        }
    }

    fn abort(&self, code: i32) -> ! {
        super::abort(code, None)
    }

    fn clean(&self, start: *const u8, length: usize) {
        if let Some(clean) = self.description.clean {
            clean(start, length);
        }
    }

    fn invalidate(&self, start: *const u8, length: usize) {
        if let Some(invalidate) = self.description.invalidate {
            invalidate(start, length);
        }
    }
}
