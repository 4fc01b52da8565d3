//! Cancels a rendezvous request without its receiver's help, with only loads, stores and fences.
//!
//! A request names one of its sender's cancel words and the value that it held. The sender cancels
//! by changing the word, and then reads how many requests the receiver has claimed. The receiver
//! counts its claim, and then reads the word. At least one sees the other's write. So once the
//! sender has an answer for every claim that it saw, a request with no answer is cancelled.

use super::{Tables, Transport};
use crate::fabric::{Capability::PermanentLinks, full_fence};
use crate::{Platform, format::presence};

/// In a credit line: how many rendezvous requests the line's writer has claimed.
const CLAIMS: usize = 8;

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Clears what an earlier run left. It must come before any peer is added.
    pub(crate) fn clear_cancel_words(&self) {
        let (layout, rank) = (self.fabric.layout(), self.fabric.rank());
        if !self.fabric.allows(PermanentLinks) {
            let length = 4 * layout.cancel_slots as usize;
            self.fabric.clear(layout.cancel_word(rank, 0), length);
        }
    }

    /// How often `rank` has tried to cancel a send.
    #[inline]
    pub(crate) fn cancel_count(&self, rank: usize) -> u32 {
        self.load_presence(rank, presence::CANCELS)
    }

    /// The value of a cancel word. The table is not touched until its owner has cancelled a send.
    #[inline]
    pub(crate) fn cancel_word(&self, rank: usize, slot: u32) -> u32 {
        let layout = self.fabric.layout();
        if slot < layout.cancel_slots && self.cancel_count(rank) != 0 {
            let (area, word) = self.cancel_word_at(rank, slot);
            area.load(word)
        } else {
            0
        }
    }

    /// Whether a request of `peer` that came with this `value` of its cancel word is not cancelled.
    #[inline(always)]
    pub(crate) fn request_stands(&self, peer: usize, slot: u32, value: u32) -> bool {
        let word = self.cancel_word(peer, slot);
        match self.network_to(peer) {
            // This machine has not heard of the cancels that went to others.
            Some(_) => word.wrapping_sub(value).cast_signed() <= 0,
            None => word == value,
        }
    }

    /// Cancels the request that names `slot`, unless it is claimed. False if it has no cancel word.
    pub(crate) fn cancel_request(&self, slot: u32) -> bool {
        let (layout, rank) = (self.fabric.layout(), self.fabric.rank());
        if slot >= layout.cancel_slots {
            return false;
        }
        let word = layout.cancel_word(rank, slot);
        let changed = self.cancel_word(rank, slot).wrapping_add(1);
        self.fabric.store(word, changed);
        let cancels = self.cancel_count(rank).wrapping_add(1).max(1);
        self.store_presence(presence::CANCELS, cancels);
        // Pairs with the fence in `claim`.
        full_fence();
        true
    }

    /// How many requests `peer` has claimed. It answers each.
    pub(crate) fn claims_of(&self, peer: usize) -> u32 {
        self.load_credit(peer, CLAIMS)
    }

    /// Claims a request of `peer`, which must then be answered. False if it was cancelled.
    pub(crate) fn claim(&self, peer: usize, slot: u32, value: u32) -> bool {
        let (area, outbox) = self.outbox(peer);
        let line = outbox.credit() + CLAIMS;
        let claims = area.region().load(line);
        area.store(line, claims.wrapping_add(1));
        // Pairs with the fence in `cancel_request`.
        full_fence();
        let stands = self.request_stands(peer, slot, value);
        if !stands {
            area.store(line, claims);
            self.notify(peer);
        }
        stands
    }
}
