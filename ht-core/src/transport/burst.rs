//! Writes frames straight into their slots, and reads runs of them there. Both need
//! [`InPlaceFrames`].

use core::ops::{ControlFlow, Range};

use super::frame::stamp_of;
use super::prefetch::prefetch_data;
use super::{Area, Fragment, Head, Tables, Transport};
use crate::fabric::Capability::{InPlaceFrames, PermanentLinks};
use crate::fabric::full_fence;
use crate::{LINE, Platform, region::Line};

/// How many slots ahead a receiver reads once it has found two frames in a row. A sender keeps
/// further ahead, so that the two never want the same line.
const READ_AHEAD: u32 = 8;

/// Calls `prefetch` with the distance to each slot that is due, after `taken` frames in a row.
#[inline(always)]
pub(super) fn read_ahead(taken: u32, prefetch: impl Fn(u32)) {
    match taken {
        2.. => prefetch(READ_AHEAD),
        1 => (1..=READ_AHEAD).for_each(prefetch),
        0 => {}
    }
}

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Sends a frame whose head of `length` bytes `fill` writes straight into the slot. The caller
    /// has [checked for room](Self::check_room).
    #[doc(hidden)]
    #[inline(always)]
    pub fn push_in_place(
        &mut self,
        peer: usize,
        (kind, length): (u8, usize),
        fragment: Option<Fragment>,
        fill: impl FnOnce(Line<'_>),
    ) {
        let sent = &mut self.at_mut(peer).sent;
        let sequence = core::mem::replace(sent, sent.wrapping_add(1));
        let stamp = stamp_of(kind, length as u8, sequence, fragment.is_some());
        let (area, outbox) = self.outbox(peer);
        let slot = area.region().line(outbox.slot(sequence));
        fill(slot);
        if let Some(fragment) = &fragment {
            slot.set(LINE - 8, fragment.index.into());
            slot.set(LINE - 4, fragment.length);
        }
        slot.store(0, stamp);
        self.notify(peer);
        if let Some(fragment) = fragment {
            self.lend(fragment, sequence);
        }
        self.prefetch_later_slot(peer);
    }

    /// Checks the fragment that a slot of `peer` names, and starts to read it.
    #[inline(always)]
    pub(super) fn fragment_of(
        &self,
        peer: usize,
        slot: Line<'_>,
    ) -> Option<(Area<'_, P>, Range<usize>)> {
        let layout = self.fabric.layout();
        let [index, length] = [slot.get(LINE - 8) as usize, slot.get(LINE - 4) as usize];
        if index >= layout.fragment_count || length > layout.fragment_size {
            return None;
        }
        let (area, start) = self.fragment_at(peer, index);
        prefetch_data(area.region(), start, length);
        Some((area, start..start + length))
    }

    /// Reads the next frames from `peer`, as long as they are of this `kind` and hold `fields` bytes
    /// and then data. For each, `take` gets the slot and the data's address and length. It returns
    /// `None` to leave the frame in the ring, or else whether to go on.
    ///
    /// If the peer has been reset, the last frame that `take` got does not count, and what was read
    /// from it must not be used.
    ///
    /// Returns the number of frames taken. The caller must [acknowledge](Self::acknowledge) them.
    #[inline(always)]
    pub(crate) fn take_burst(
        &mut self,
        peer: usize,
        (kind, fields): (u8, usize),
        mut take: impl FnMut(Line<'_>, *mut u8, usize) -> Option<ControlFlow<()>>,
    ) -> u32 {
        let endpoint = self.at(peer);
        if !(self.fabric.allows(InPlaceFrames) && endpoint.is_up()) {
            return 0;
        }
        let (region, inbox) = self.lasting_inbox(self.fabric.region(), peer);
        let (first, mask) = (endpoint.received, inbox.slots - 1);
        let offset = |sequence: u32| inbox.slot(sequence);
        let mut sequence = first;
        loop {
            let slot = region.line(offset(sequence));
            // Acquire pairs with the release of the stamp in `push` and `push_in_place`.
            let stamp = slot.load(0);
            // What is left of a stamp without its number and kind is the head's length.
            let length = (stamp ^ stamp_of(kind, 0, sequence, false)).rotate_right(24) as usize;
            let in_slot = (fields..=Head::MAX).contains(&length);
            let (data, length) = if in_slot {
                (slot.pointer(4 + fields, 0), length - fields)
            } else if P::has_capabilities()
                && stamp == stamp_of(kind, fields as u8, sequence, true)
                && let Some((area, data)) = self.fragment_of(peer, slot)
            {
                (area.region().pointer(data.start, data.len()), data.len())
            } else {
                break;
            };
            let taken = sequence.wrapping_sub(first);
            let prefetch = |later| region.prefetch(offset(sequence.wrapping_add(later)));
            if taken == 0 && in_slot {
                self.prefetch_answer(peer);
            }
            read_ahead(taken, prefetch);
            let Some(flow) = take(slot, data, length) else {
                break;
            };
            if !self.fabric.allows(PermanentLinks) {
                full_fence();
                if self.was_reset(peer) {
                    break;
                }
            }
            if taken == 0 && !in_slot {
                self.prefetch_answer(peer);
            }
            sequence = sequence.wrapping_add(1);
            if flow.is_break() || taken == mask {
                break;
            }
        }
        self.at_mut(peer).received = sequence;
        sequence.wrapping_sub(first)
    }
}
