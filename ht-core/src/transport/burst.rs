//! Reads small frames where they lie, with none of the upkeep that a zeroed region never needs.

use core::ops::{ControlFlow, Range};

use super::{Head, Tables, Transport};
use crate::{Features, LINE, Platform, Region};

/// How many slots ahead a receiver reads once it has found two frames in a row. A sender keeps
/// further ahead, so that they do not fight over a line.
const READ_AHEAD: u32 = 4;

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Hands `take` each frame from `peer` whose head is like `model` with data after it, in the
    /// slot or in a fragment: the head's offset, and the data's range. It stops when `take`
    /// declines one with `None` or takes its last, and returns how many it took, which are not
    /// acknowledged yet.
    #[inline(always)]
    pub(crate) fn take_burst(
        &mut self,
        peer: usize,
        model: &Head,
        mut take: impl FnMut(Region<'_>, usize, Range<usize>) -> Option<ControlFlow<()>>,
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
            let (sequence, head, fields) = (
                first.wrapping_add(taken),
                slot(taken) + 4,
                usize::from(model.length),
            );
            // What is left of a stamp without its number and kind is the head's length.
            let length = (stamp ^ Head::of_words(model.kind, &[]).stamp(sequence, false))
                .rotate_right(24) as usize;
            let in_slot = (fields..=Head::MAX).contains(&length);
            let data = if in_slot {
                head + fields..head + length
            } else if stamp == model.stamp(sequence, true) {
                let [index, length] =
                    [0, 4].map(|word| region.load(head + Head::MAX_WITH_FRAGMENT + word) as usize);
                if index >= layout.fragment_count || length > layout.fragment_size {
                    break;
                }
                let start = layout.fragment(peer, index);
                self.prefetch_data(start, length);
                start..start + length
            } else {
                break;
            };
            match taken {
                0 if in_slot => self.prefetch_answer(peer),
                0 => {}
                1 => (2..=1 + READ_AHEAD).for_each(|later| region.prefetch(slot(later))),
                _ => region.prefetch(slot(taken + READ_AHEAD)),
            }
            let Some(flow) = take(region, head, data) else {
                break;
            };
            if taken == 0 && !in_slot {
                self.prefetch_answer(peer);
            }
            taken += 1;
            if flow.is_break() {
                break;
            }
        }
        self.at_mut(peer).received = first.wrapping_add(taken);
        taken
    }
}
