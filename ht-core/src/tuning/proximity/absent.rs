//! `proximity` for processors that copy in one way to every core. It takes no room.

use crate::Platform;

/// Never far.
#[derive(Clone, Copy, Debug)]
pub struct Proximity;

#[expect(missing_docs, reason = "they are its twin's")]
impl Proximity {
    pub const UNKNOWN: Self = Self;
    #[cfg(test)]
    pub(super) const FAR: Self = Self;

    #[inline(always)]
    pub fn is_far(self) -> bool {
        false
    }

    #[inline(always)]
    pub fn bypasses_cache(self, _: usize) -> bool {
        false
    }

    #[inline(always)]
    pub fn count_write(&mut self, _: usize) {}

    #[inline(always)]
    pub fn is_due(self, _: &impl Platform) -> bool {
        false
    }

    #[inline(always)]
    pub fn measure(&mut self, _: &impl Platform, _: impl FnOnce() -> bool) {}
}
