//! Reads small frames where they lie, with none of the upkeep that a zeroed region never needs.

use core::ops::ControlFlow;

use super::{Head, Tables, Transport};
use crate::{Features, LINE, Platform, Region};

/// How many slots ahead a receiver reads once it has found two frames in a row. A sender keeps
/// further ahead, so that they do not fight over a line.
const READ_AHEAD: u32 = 4;

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Hands `take` the offset and length of each head from `peer` that is of `kind` and has no
    /// fragment, until it declines one with `None` or takes its last. Returns how many it took,
    /// which are not acknowledged yet.
    #[inline(always)]
    pub(crate) fn take_burst(
        &mut self,
        peer: usize,
        kind: u8,
        mut take: impl FnMut(Region<'_>, usize, usize) -> Option<ControlFlow<()>>,
    ) -> u32 {
        let (layout, region, endpoint) =
            (self.fabric.layout(), self.fabric.region(), self.at(peer));
        let plain = !self
            .fabric
            .features()
            .has(Features::ALIGNED_ONLY.with(Features::NON_COHERENT));
        if !(layout.is_zeroed() && plain && endpoint.is_up()) {
            return 0;
        }
        let (ring, slots, first) = (
            layout.mailbox(peer, self.fabric.rank()),
            layout.ring_slots,
            endpoint.received,
        );
        let slot = |later: u32| ring + (first.wrapping_add(later) & (slots - 1)) as usize * LINE;
        let mut taken = 0;
        while taken < slots {
            // Acquire pairs with the release of the stamp in `push`.
            let stamp = region.load(slot(taken));
            // What is left of a stamp without its number and kind is the head's length.
            let empty = Head::of_words(kind, &[]).stamp(first.wrapping_add(taken), false);
            let length = (stamp ^ empty).rotate_right(24) as usize;
            if length > Head::MAX {
                break;
            }
            match taken {
                0 => self.prefetch_answer(peer),
                1 => (2..=1 + READ_AHEAD).for_each(|later| region.prefetch(slot(later))),
                _ => region.prefetch(slot(taken + READ_AHEAD)),
            }
            let Some(flow) = take(region, slot(taken) + 4, length) else {
                break;
            };
            taken += 1;
            if flow.is_break() {
                break;
            }
        }
        self.at_mut(peer).received = first.wrapping_add(taken);
        taken
    }
}
