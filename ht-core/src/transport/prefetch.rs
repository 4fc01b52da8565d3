//! Asks for cache lines before they are needed, so that their transfers overlap other work.

use super::{Tables, Transport};
use crate::fabric::Capability::PermanentLinks;
use crate::tuning::Proximity;
use crate::{LINE, Platform, Region};

/// How many slots ahead a sender prefetches.
const WRITE_AHEAD: u32 = 16;
/// The processor's own prefetcher fetches the rest of a fragment.
const FRAGMENT_BYTES: usize = 1024;

/// Reads the first lines of a frame's fragment while its receive is being found.
#[inline(always)]
pub(super) fn prefetch_data(region: Region<'_>, start: usize, length: usize) {
    for at in (0..length.min(FRAGMENT_BYTES)).step_by(LINE) {
        region.prefetch(start + at);
    }
}

impl<P: Platform, T: Tables> Transport<P, T> {
    /// After a send: prefetches the slot of a later frame to `peer` if it is free, so that a burst does
    /// not wait for each in turn.
    #[inline(always)]
    pub(crate) fn prefetch_later_slot(&mut self, peer: usize) {
        let endpoint = self.at(peer);
        let room = endpoint.limit.wrapping_sub(endpoint.sent);
        if room <= WRITE_AHEAD {
            // Credit is read early, or the slots at each end of a lap would be missed. It is read
            // when it has run out too, or the next send would leave the fast path.
            if !room.is_multiple_of(WRITE_AHEAD) || !self.has_more_room(peer) {
                return;
            }
        }
        if P::has_capabilities() {
            self.prefetch_slot(peer, self.at(peer).sent.wrapping_add(WRITE_AHEAD - 1));
        }
    }

    #[inline(always)]
    fn prefetch_slot(&self, peer: usize, number: u32) {
        let (area, outbox) = self.outbox(peer);
        area.region().prefetch_to_write(outbox.slot(number));
    }

    /// Prefetches the slot of an answer to `peer` while its frame is still being handled.
    #[doc(hidden)]
    #[inline(always)]
    pub fn prefetch_answer(&self, peer: usize) {
        self.prefetch_slot(peer, self.at(peer).sent);
    }

    /// Call it when a frame has come from `peer`. Returns how many frames were sent to `peer` since
    /// the last call. If they were many, it prefetches the slots for the next run of sends, because
    /// the peer has read ahead into them.
    #[doc(hidden)]
    #[inline(always)]
    pub fn end_run(&mut self, peer: usize) -> u16 {
        let endpoint = self.at_mut(peer);
        let sent = endpoint.sent as u16;
        let run = sent.wrapping_sub(core::mem::replace(&mut endpoint.run_start, sent));
        if u32::from(run) >= WRITE_AHEAD {
            self.prefetch_slots(peer);
        }
        run
    }

    #[inline(never)]
    fn prefetch_slots(&self, peer: usize) {
        let endpoint = self.at(peer);
        for later in 1..WRITE_AHEAD.min(endpoint.limit.wrapping_sub(endpoint.sent)) {
            self.prefetch_slot(peer, endpoint.sent.wrapping_add(later));
        }
    }

    /// After a send: readies the next fragment for one like it. A write past the cache needs no line.
    #[inline(always)]
    pub(crate) fn prefetch_fragment_for(&mut self, length: usize, proximity: Proximity) {
        let needs_lines = !proximity.bypasses_cache(length);
        self.prefetch_fragment(if needs_lines { length } else { 0 });
    }

    /// Prefetches the start of the next free fragment, which is still in its last reader's cache.
    #[doc(hidden)]
    #[inline(always)]
    pub fn prefetch_fragment(&mut self, length: usize) {
        // Reclaiming now overlaps with the last message, instead of delaying the next.
        if self.fabric.allows(PermanentLinks) && self.free_list.next().is_none() {
            self.reclaim();
        }
        if let Some(index) = self.free_list.next() {
            let start = self.fabric.layout().fragment(self.fabric.rank(), index);
            for at in (0..length.min(FRAGMENT_BYTES)).step_by(LINE) {
                self.fabric.region().prefetch_to_write(start + at);
            }
        }
    }
}
