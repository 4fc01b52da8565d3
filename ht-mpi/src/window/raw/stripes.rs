//! Short locks on parts of a hosted window, which make accumulates atomic.
//!
//! An element belongs to the stripe of its first byte, whatever its width or alignment. Taking a
//! stripe costs the one atomic instruction that a single element would, and covers a vector's worth.

use super::control::STRIPES;
use super::{Fabric, Member, State, spin_until};

/// The bytes of window from one stripe to the next.
pub(super) const WIDTH: usize = 256;

/// How many of `len` bytes from `offset` hold the elements that start in one stripe.
pub(super) fn cut(offset: usize, len: usize, unit: usize) -> usize {
    len.min((WIDTH - offset % WIDTH).next_multiple_of(unit))
}

impl State {
    /// Runs `body`, which must not wait, with the stripe of `offset` locked.
    #[inline(always)]
    pub(super) fn in_stripe(
        &self,
        fabric: &Fabric,
        target: &Member,
        offset: usize,
        body: impl FnOnce(),
    ) {
        let region = fabric.region();
        let stripe = target
            .control
            .stripe(self.members.len(), offset / WIDTH % STRIPES);
        let take = || region.compare_and_swap(stripe, 0, 1).ok();
        if take().is_none() {
            spin_until(fabric, || (region.load(stripe) == 0).then(take)?);
        }
        body();
        region.store(stripe, 0);
    }
}
