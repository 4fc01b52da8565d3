//! Access to the region with cache maintenance, legal access sizes and the doorbell.

mod capability;
#[allow(unsafe_code)]
mod copy;
mod network;
#[allow(unsafe_code)]
mod window;

use core::{sync::atomic::compiler_fence, time::Duration};

pub(crate) use capability::Capability;
pub(crate) use copy::copy_to_start;

use crate::atomic::{Ordering, fence};
use crate::format::presence;
use crate::{Features, Layout, Platform, Region};

/// A platform's region, with the cache maintenance that its [`Features`] call for. It has no state.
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

    /// The region, without cache maintenance.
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

    /// Wakes `peer` if it sleeps. Call it after writing anything that `peer` may wait for.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn notify(&self, peer: usize) {
        // A guest's presence line is not in this region, so its platform looks whether it sleeps.
        if self.allows(Capability::Guests) && peer >= self.layout().ranks() {
            return self.0.ring(peer);
        }
        self.notify_if(peer, presence::ASLEEP);
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn notify_if(&self, peer: usize, reason: u32) {
        self.notify_by(|| self.layout().presence(peer), peer, reason);
    }

    /// Wakes `peer` if its presence `line` gives that `reason`.
    #[inline(always)]
    pub(crate) fn notify_by(&self, line: impl FnOnce() -> usize, peer: usize, reason: u32) {
        if P::has_capabilities() && self.features().has(Features::NOBODY_SLEEPS) {
            return;
        }
        // Pairs with the fence in `begin_sleep`: the sleeper sees the write, or this sees it sleep.
        if self.features().has(Features::SLEEPER_FENCES) {
            compiler_fence(Ordering::SeqCst);
        } else {
            full_fence();
        }
        if self.load(line() + presence::SLEEP) & reason != 0 {
            self.0.ring(peer);
        }
    }
}

/// Keeps a later load from passing an earlier store.
#[inline]
pub(crate) fn full_fence() {
    fence(Ordering::SeqCst);
}
