//! The region as every rank must use it: with cache upkeep, legal access sizes and the doorbell.

use core::{sync::atomic::compiler_fence, time::Duration};

use crate::atomic::{Ordering, fence};
use crate::{Features, Layout, Platform, Region, status};

/// A platform's region, with the upkeep that its [`Features`] call for. It has no state.
#[derive(Clone, Copy, Debug)]
pub struct Fabric<P>(P);

impl<P: Platform> Fabric<P> {
    /// Wraps `platform`.
    #[doc(hidden)]
    pub const fn new(platform: P) -> Self {
        Self(platform)
    }

    /// The platform.
    #[inline]
    pub fn platform(&self) -> &P {
        &self.0
    }

    /// This rank's number.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.rank()
    }

    /// The region's layout.
    #[inline]
    pub fn layout(&self) -> &Layout {
        self.0.layout()
    }

    /// The region, without upkeep.
    #[inline]
    pub fn region(&self) -> Region<'_> {
        self.0.region()
    }

    /// What this rank's hardware offers.
    #[doc(hidden)]
    #[inline]
    pub fn features(&self) -> Features {
        self.0.features()
    }

    #[inline(always)]
    pub(crate) fn is_zeroed(&self) -> bool {
        P::may_be_zeroed() && self.layout().is_zeroed()
    }

    /// The time at which `timeout` from now has passed.
    #[doc(hidden)]
    pub fn deadline(&self, timeout: Duration) -> Duration {
        self.0.now().saturating_add(timeout)
    }

    /// Whether the time has reached `deadline`.
    #[doc(hidden)]
    pub fn is_past(&self, deadline: Duration) -> bool {
        self.0.now() >= deadline
    }

    /// Makes the next reads of a range see what peers have published.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn refresh(&self, offset: usize, length: usize) {
        if self.features().has(Features::NON_COHERENT) {
            self.0
                .invalidate(self.region().pointer(offset, length), length);
            fence(Ordering::SeqCst);
        }
    }

    /// Lets peers see what this rank wrote to a range.
    #[doc(hidden)]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn publish(&self, offset: usize, length: usize) {
        if self.features().has(Features::NON_COHERENT) {
            self.0.clean(self.region().pointer(offset, length), length);
            fence(Ordering::SeqCst);
        }
    }

    /// Reads a word as a peer last stored it.
    #[doc(hidden)]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn load(&self, offset: usize) -> u32 {
        self.refresh(offset, 4);
        self.region().load(offset)
    }

    /// Writes a word for peers to see, after all that was published before.
    #[doc(hidden)]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn store(&self, offset: usize, value: u32) {
        self.region().store(offset, value);
        self.publish(offset, 4);
    }

    /// Zeroes whole words, and publishes them.
    #[doc(hidden)]
    pub fn clear(&self, offset: usize, length: usize) {
        for word in 0..length / 4 {
            self.region().store(offset + 4 * word, 0);
        }
        self.publish(offset, length);
    }

    /// Copies bytes into the region, and publishes them.
    ///
    /// # Safety
    /// `from` is valid for reading `length` bytes, and does not overlap the target.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn copy_in(&self, offset: usize, from: *const u8, length: usize) {
        let to = self.region().pointer(offset, length);
        // SAFETY: `to` is in bounds, and the caller vouches for `from`.
        unsafe { self.copy(from, to, length, Shared::Target) };
        self.publish(offset, length);
    }

    /// Copies published bytes out of the region.
    ///
    /// # Safety
    /// `to` is valid for writing `length` bytes, and does not overlap the source.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn copy_out(&self, offset: usize, to: *mut u8, length: usize) {
        self.refresh(offset, length);
        let from = self.region().pointer(offset, length);
        // SAFETY: `from` is in bounds, and the caller vouches for `to`.
        unsafe { self.copy(from, to, length, Shared::Source) };
    }

    /// # Safety
    /// As for [`core::ptr::copy_nonoverlapping`].
    #[inline]
    unsafe fn copy(&self, from: *const u8, to: *mut u8, length: usize, shared: Shared) {
        // SAFETY: passed on from the caller.
        unsafe {
            if self.features().has(Features::ALIGNED_ONLY) {
                copy_aligned(from, to, length, shared);
            } else {
                to.copy_from_nonoverlapping(from, length);
            }
        }
    }

    /// Fills a fragment. Safe code can reach any word of the region, so this copy is atomic.
    #[inline]
    pub(crate) fn write(&self, offset: usize, bytes: &[u8]) {
        crate::bytes::store(self.region(), offset, bytes);
        self.publish(offset, bytes.len());
    }

    /// Reads a fragment, as atomically as [`write`](Self::write) fills it.
    #[inline]
    pub(crate) fn read(&self, offset: usize, bytes: &mut [u8]) {
        self.refresh(offset, bytes.len());
        crate::bytes::load(self.region(), offset, bytes);
    }

    /// Wakes `peer` if it sleeps. Call it after writing anything that `peer` may wait for.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn notify(&self, peer: usize) {
        self.notify_if(peer, status::ASLEEP);
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn notify_if(&self, peer: usize, reason: u32) {
        if !P::may_sleep() {
            return;
        }
        // Pairs with the fence in `say_asleep`: the sleeper sees the write, or this sees it sleep.
        if self.features().has(Features::SLEEPER_FENCES) {
            compiler_fence(Ordering::SeqCst);
        } else {
            full_fence();
        }
        if self.load(self.layout().presence(peer) + status::SLEEP) & reason != 0 {
            self.0.ring(peer);
        }
    }

    /// Asks peers to ring. The caller must poll once more before it sleeps.
    pub(crate) fn say_asleep(&self, reasons: u32) {
        self.store(self.layout().presence(self.rank()) + status::SLEEP, reasons);
        full_fence();
        self.0.fence_all_ranks();
    }

    pub(crate) fn say_awake(&self) {
        self.store(self.layout().presence(self.rank()) + status::SLEEP, 0);
    }
}

/// Copies `bytes` to the start of `to`, if they fit, and gives the rest of it.
#[inline(always)]
pub(crate) fn copy_to_start<'a>(bytes: &[u8], to: &'a mut [u8]) -> Option<&'a mut [u8]> {
    let (start, rest) = to.split_at_mut_checked(bytes.len())?;
    // SAFETY: the lengths are equal. `copy_from_slice` would link a second check, and its panic.
    unsafe { (start.as_mut_ptr()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    Some(rest)
}

/// Keeps a later load from passing an earlier store.
#[inline]
pub(crate) fn full_fence() {
    fence(Ordering::SeqCst);
}

/// Which side of a copy is the region.
#[derive(Clone, Copy, PartialEq)]
enum Shared {
    Source,
    Target,
}

/// Copies with accesses that are aligned on the region's side, and that the compiler cannot merge.
///
/// # Safety
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline(never)]
unsafe fn copy_aligned(from: *const u8, to: *mut u8, length: usize, shared: Shared) {
    let mut done = 0;
    while done < length {
        // SAFETY: each access lies within `length`, and the volatile words are aligned.
        unsafe {
            let (from, to) = (from.add(done), to.add(done));
            let address = if shared == Shared::Source {
                from.addr()
            } else {
                to.addr()
            };
            if address % 4 != 0 || length - done < 4 {
                to.write_volatile(from.read_volatile());
                done += 1;
                continue;
            }
            match shared {
                Shared::Source => to
                    .cast::<u32>()
                    .write_unaligned(from.cast::<u32>().read_volatile()),
                Shared::Target => to
                    .cast::<u32>()
                    .write_volatile(from.cast::<u32>().read_unaligned()),
            }
            done += 4;
        }
    }
}
