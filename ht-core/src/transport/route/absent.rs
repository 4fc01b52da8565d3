//! Routes where every peer is in the rank's own region, so that the layout says all.

use super::{Tables, Transport};
use crate::layout::Mailbox;
use crate::platform::Network;
use crate::{Fabric, Platform, Region};

#[derive(Clone, Copy, Debug)]
pub(super) struct Route;

impl Route {
    pub const NOWHERE: Self = Self;
}

/// The memory that an offset is in.
pub(crate) type Area<'a, P> = &'a Fabric<P>;

impl<P: Platform, T: Tables> Transport<P, T> {
    #[inline(always)]
    pub(super) fn find_routes(&mut self) {}

    #[inline(always)]
    pub(super) fn places(&self) -> usize {
        self.fabric.layout().ranks()
    }

    #[inline(always)]
    pub(crate) fn is_taken(&self, _: usize) -> bool {
        true
    }

    #[inline(always)]
    pub(crate) fn ring_slots(&self, _: usize) -> u32 {
        self.fabric.layout().ring_slots
    }

    #[inline(always)]
    pub(crate) fn outbox(&self, peer: usize) -> (Area<'_, P>, Mailbox) {
        let fabric = &self.fabric;
        (fabric, fabric.layout().mailbox(fabric.rank(), peer))
    }

    #[inline(always)]
    pub(crate) fn inbox(&self, peer: usize) -> (Area<'_, P>, Mailbox) {
        let fabric = &self.fabric;
        (fabric, fabric.layout().mailbox(peer, fabric.rank()))
    }

    #[inline(always)]
    pub(super) fn lasting_inbox<'r>(&self, own: Region<'r>, peer: usize) -> (Region<'r>, Mailbox) {
        (own, self.inbox(peer).1)
    }

    #[inline(always)]
    pub(super) fn lasting_outbox<'r>(&self, own: Region<'r>, peer: usize) -> (Region<'r>, Mailbox) {
        (own, self.outbox(peer).1)
    }

    #[inline(always)]
    pub(crate) fn control_block(&self, peer: usize) -> (Area<'_, P>, usize) {
        (&self.fabric, self.fabric.layout().presence(peer))
    }

    #[inline(always)]
    pub(crate) fn network_to(&self, _: usize) -> Option<&dyn Network> {
        None
    }

    #[inline(always)]
    pub(super) fn remote_presence(&self, _: usize, _: usize) -> Option<u32> {
        None
    }

    #[inline(always)]
    pub(crate) fn notify_if(&self, peer: usize, reason: u32) {
        self.fabric.notify_if(peer, reason);
    }

    #[inline(always)]
    pub(crate) fn notify(&self, peer: usize) {
        self.fabric.notify(peer);
    }

    #[inline(always)]
    pub(crate) fn fragment_at(&self, peer: usize, index: usize) -> (Area<'_, P>, usize) {
        (&self.fabric, self.fabric.layout().fragment(peer, index))
    }

    #[inline(always)]
    pub(super) fn outbox_area(&self, _: usize) -> Area<'_, P> {
        &self.fabric
    }

    #[inline(always)]
    pub(crate) fn inbox_area(&self, _: usize) -> Area<'_, P> {
        &self.fabric
    }

    #[inline(always)]
    pub(super) fn cancel_word_at(&self, peer: usize, slot: u32) -> (Area<'_, P>, usize) {
        (&self.fabric, self.fabric.layout().cancel_word(peer, slot))
    }

    #[inline(always)]
    pub(crate) fn whole_region(&self) -> Area<'_, P> {
        &self.fabric
    }

    pub(super) fn announcement_to(&self, peer: usize) -> (Region<'_>, usize, u32) {
        self.announcement(self.fabric.rank(), peer)
    }

    pub(super) fn announcement_by(&self, peer: usize) -> (Region<'_>, usize, u32) {
        self.announcement(peer, self.fabric.rank())
    }

    fn announcement(&self, from: usize, to: usize) -> (Region<'_>, usize, u32) {
        let (word, bit) = self.fabric.layout().announcement(from, to);
        (self.fabric.region(), word, bit)
    }

    pub(super) fn is_lower_than(&self, peer: usize) -> bool {
        self.fabric.rank() < peer
    }
}
