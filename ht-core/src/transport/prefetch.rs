//! Asks for cache lines before they are needed, so that their transfers overlap other work.

use super::{Frame, Tables, Transport};
use crate::{Features, LINE, Platform};

/// How many slots ahead a sender takes lines.
const WRITE_AHEAD: u32 = 16;
/// Past this the processor's own prefetcher has caught on.
const FRAGMENT_BYTES: usize = 1024;
/// The lines of a shorter fragment all move at once, whichever way they move.
const LEAST_TO_SOIL: usize = 512;

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Takes the slot of a later frame to `peer`, so that a burst does not wait for each in turn.
    #[inline(always)]
    pub(crate) fn prefetch_later_slot(&self, peer: usize) {
        self.prefetch_slot(peer, WRITE_AHEAD);
    }

    /// Takes the slot that comes `ahead` frames after the next one to `peer`, if it is free.
    #[doc(hidden)]
    #[inline(always)]
    pub fn prefetch_slot(&self, peer: usize, ahead: u32) {
        let (layout, endpoint) = (self.fabric.layout(), self.at(peer));
        if endpoint.limit.wrapping_sub(endpoint.sent) > ahead {
            let slot = layout.slot(self.fabric.rank(), peer, endpoint.sent.wrapping_add(ahead));
            self.fabric.region().prefetch_to_write(slot);
        }
    }

    /// Takes the slot of an answer to `peer` while its frame is still being handled.
    #[doc(hidden)]
    #[inline(always)]
    pub fn prefetch_answer(&self, peer: usize) {
        let slot = self
            .fabric
            .layout()
            .slot(self.fabric.rank(), peer, self.at(peer).sent);
        self.fabric.region().prefetch_to_write(slot);
    }

    /// Reads the first lines of a frame's fragment while its receive is being found.
    #[doc(hidden)]
    #[inline(always)]
    pub fn prefetch_data(&self, start: usize, length: usize) {
        for at in (0..length.min(FRAGMENT_BYTES)).step_by(LINE) {
            self.fabric.region().prefetch(start + at);
        }
    }

    /// Writes to each line of a fragment that has been read, where that makes the lines move
    /// from core to core once a message and not twice.
    #[inline(always)]
    pub(crate) fn soil_fragment(&self, frame: &Frame) {
        if frame.fragment_length >= LEAST_TO_SOIL
            && self.fabric.is_zeroed()
            && self.fabric.features().has(Features::LINES_MIGRATE)
        {
            for at in frame.fragment().step_by(LINE) {
                self.fabric.region().store(at, 0);
            }
        }
    }

    /// Takes back the first lines of the next free fragment from the peer that last read them.
    #[doc(hidden)]
    #[inline(always)]
    pub fn prefetch_fragment(&self, length: usize) {
        if let Some(index) = self.free_list.next() {
            let start = self.fabric.layout().fragment(self.fabric.rank(), index);
            for at in (0..length.min(FRAGMENT_BYTES)).step_by(LINE) {
                self.fabric.region().prefetch_to_write(start + at);
            }
        }
    }
}
