//! A [`Platform`] made of C callbacks.

use core::ptr::NonNull;
use core::time::Duration;

use ht_core::{Backoff, Features, Layout, Pause, Platform, Region};

use crate::clock;
use crate::code::{Code, require};
use crate::description::{ALIGNED_ONLY, ALL_RING, Description, NON_COHERENT};
use crate::geometry::Geometry;
use crate::stop::{ABORT, stop};

/// How late a message from a peer with no doorbell may be noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(10);
const POLLS_BEFORE_SLEEP: u32 = 16;

/// One rank of C firmware.
pub struct Node {
    rank: usize,
    region: *mut u8,
    pub(crate) description: &'static Description,
    geometry: Geometry,
    backoff: Backoff,
}

// SAFETY: the pointers are to memory that is the library's for good.
unsafe impl Send for Node {}
// SAFETY: as above.
unsafe impl Sync for Node {}

impl Node {
    /// The rank that is described. `keep` gives a lasting copy of the description. From now on
    /// [`stop`] calls its `abort`, even if it has a fault.
    #[inline(always)]
    pub fn new(
        description: &Description,
        keep: impl FnOnce() -> &'static Description,
    ) -> Result<Self, Code> {
        ABORT.set(description.abort);
        description.check()?;
        let geometry = Geometry::new(description.ranks as usize, description.region_size)?;
        let rank = description.rank as usize;
        require(rank < geometry.layout().ranks(), Code::Rank)?;
        Ok(Self {
            rank,
            region: description.region,
            description: keep(),
            geometry,
            backoff: Backoff::new(LONGEST_SLEEP),
        })
    }

    /// There was work, so the next sleep is short again.
    pub(crate) fn note_work(&self) {
        self.backoff.reset();
    }

    /// How long the next sleep may last, if the deadline is `micros` away.
    pub(crate) fn next_sleep(&self, micros: u32) -> u32 {
        match self.description.has(ALL_RING) {
            true => micros,
            false => micros.min(self.backoff.next_micros()),
        }
    }
}

// SAFETY: the description never changes, and the firmware vouches for it.
unsafe impl Platform for Node {
    #[inline]
    fn rank(&self) -> usize {
        self.rank
    }

    #[inline]
    fn layout(&self) -> &Layout {
        self.geometry.layout()
    }

    #[inline]
    fn region(&self) -> Region<'_> {
        // SAFETY: `new` refused a null or unaligned region, and the layout fits in it.
        unsafe { Region::new(NonNull::new_unchecked(self.region), self.layout().size()) }
    }

    #[inline]
    fn features(&self) -> Features {
        let when = |flag, feature| match self.description.has(flag) {
            true => feature,
            false => Features::BASE,
        };
        when(NON_COHERENT, Features::NON_COHERENT).with(when(ALIGNED_ONLY, Features::ALIGNED_ONLY))
    }

    #[inline(always)]
    fn has_capabilities() -> bool {
        false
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
        let left = deadline.map_or(u32::MAX, |it| clock::micros_until(it, self.now()));
        if let Some(sleep) = self.description.sleep {
            sleep(self.next_sleep(left));
        }
    }

    fn pause(&self, polls: u32) -> Pause {
        if polls == 0 {
            self.note_work();
        }
        match polls >= POLLS_BEFORE_SLEEP && self.description.sleep.is_some() {
            true => Pause::Sleep,
            false => Pause::Poll,
        }
    }

    fn abort(&self, code: i32) -> ! {
        stop(code, c"")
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
