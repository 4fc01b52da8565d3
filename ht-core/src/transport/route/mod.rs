//! Where the memory for each peer is, worked out once. `absent.rs` is for boards.
//!
//! A *guest* is a rank of another job. Its place comes after the job's own ranks. Its control block,
//! fragments and cancel words are in its own job's region, and the pair's mailboxes in neither.

use core::{ptr::NonNull, time::Duration};

use super::{Endpoint, Link, Tables, Transport};
use crate::format::presence::ASLEEP;
use crate::layout::Mailbox;
use crate::platform::Network;
use crate::storage::Full;
use crate::{Fabric, Features, LINE, Layout, Platform, Region};

/// What two ranks share. Each pair is the item that this rank writes, and then the peer's.
#[derive(Clone, Copy, Debug)]
pub struct Pairing<'a> {
    /// Each has `ring_slots` lines, and two more.
    pub mailboxes: [Region<'a>; 2],
    /// A word, and the bit that its writer sets there before its first frame.
    pub announcements: [(Region<'a>, u32); 2],
    /// A power of two.
    pub ring_slots: u32,
    /// Whether this rank comes first, in an order on which both agree.
    pub is_lower: bool,
    /// Whether the peer is on another machine, so that a link reads and writes in its place.
    pub is_remote: bool,
}

impl<'a> Pairing<'a> {
    /// That of two ranks of one region.
    pub(crate) fn within(
        (region, layout): (Region<'a>, &Layout),
        [me, peer]: [usize; 2],
        is_lower: bool,
        is_remote: bool,
    ) -> Self {
        let mailbox = |(from, to)| {
            region.part(layout.mailbox(from, to).start..layout.mailbox(from + 1, to).start)
        };
        let announcement = |(from, to)| match layout.announcement(from, to) {
            (word, bit) if layout.is_zeroed() => (region.part(word..word + 4), bit),
            _ => (EMPTY, 0),
        };
        Self {
            mailboxes: [(me, peer), (peer, me)].map(mailbox),
            announcements: [(me, peer), (peer, me)].map(announcement),
            ring_slots: layout.ring_slots,
            is_lower,
            is_remote,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Route {
    pairing: Pairing<'static>,
    control_block: Region<'static>,
    fragments: Region<'static>,
    cancel_words: Region<'static>,
}

// SAFETY: it has no bytes.
const EMPTY: Region<'static> = unsafe { Region::new(NonNull::dangling(), 0) };

impl Route {
    /// Any access by it is out of bounds.
    pub const NOWHERE: Self = Self {
        pairing: Pairing {
            mailboxes: [EMPTY; 2],
            announcements: [(EMPTY, 0); 2],
            ring_slots: 1,
            is_lower: false,
            is_remote: false,
        },
        control_block: EMPTY,
        fragments: EMPTY,
        cancel_words: EMPTY,
    };

    /// To the `rank` of a `region` with that `layout`.
    ///
    /// # Safety
    /// It is not used once the memory has gone.
    unsafe fn new(pairing: Pairing<'_>, region: Region<'_>, layout: &Layout, rank: usize) -> Self {
        // SAFETY: only the lifetimes change, for which the caller answers.
        let (pairing, region) = unsafe {
            core::mem::transmute::<(Pairing<'_>, Region<'_>), (Pairing<'static>, Region<'static>)>(
                (pairing, region),
            )
        };
        Self {
            pairing,
            control_block: region.part(layout.presence(rank)..layout.presence(rank + 1)),
            fragments: region.part(layout.fragment(rank, 0)..layout.fragment(rank + 1, 0)),
            cancel_words: region.part(layout.cancel_word(rank, 0)..layout.cancel_word(rank + 1, 0)),
        }
    }
}

/// The memory that an offset is in, with the upkeep of the rank's platform.
pub(crate) type Area<'a, P> = Fabric<Part<'a, P>>;

pub(crate) struct Part<'a, P>(&'a P, Region<'a>);

impl<P> Clone for Part<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Part<'_, P> {}

// SAFETY: its answers are a platform's, and a region that lasts as long as it does.
unsafe impl<P: Platform> Platform for Part<'_, P> {
    #[inline(always)]
    fn region(&self) -> Region<'_> {
        self.1
    }

    #[inline(always)]
    fn features(&self) -> Features {
        self.0.features()
    }

    #[inline(always)]
    fn has_capabilities() -> bool {
        P::has_capabilities()
    }

    #[inline(always)]
    fn ring(&self, peer: usize) {
        self.0.ring(peer);
    }

    #[inline(always)]
    fn clean(&self, start: *const u8, length: usize) {
        self.0.clean(start, length);
    }

    #[inline(always)]
    fn invalidate(&self, start: *const u8, length: usize) {
        self.0.invalidate(start, length);
    }

    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn layout(&self) -> &Layout {
        self.0.layout()
    }

    fn now(&self) -> Duration {
        self.0.now()
    }

    fn arm(&self) -> u32 {
        self.0.arm()
    }

    fn sleep(&self, ticket: u32, deadline: Option<Duration>) {
        self.0.sleep(ticket, deadline);
    }
}

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Gives each rank of the region its route.
    pub(super) fn find_routes(&mut self) {
        let (layout, region, me) = (
            self.fabric.layout(),
            self.fabric.region(),
            self.fabric.rank(),
        );
        let endpoints = self.tables.columns_mut().0.iter_mut();
        for (peer, endpoint) in endpoints.enumerate().take(layout.ranks()) {
            let is_remote = self.fabric.is_remote(peer);
            let pairing = Pairing::within((region, layout), [me, peer], me < peer, is_remote);
            // SAFETY: only the transport follows a route, and its platform keeps the region in place.
            endpoint.route = unsafe { Route::new(pairing, region, layout, peer) };
        }
    }

    #[inline(always)]
    fn route(&self, peer: usize) -> &Route {
        &self.at(peer).route
    }

    #[inline(always)]
    fn area<'a>(&'a self, region: Region<'a>) -> Area<'a, P> {
        Fabric::new(Part(self.fabric.platform(), region))
    }

    /// How many places there are for ranks and guests.
    pub(super) fn places(&self) -> usize {
        self.tables.columns().0.len()
    }

    /// Whether a rank or a guest has that place.
    pub(crate) fn is_taken(&self, place: usize) -> bool {
        self.route(place).control_block.size() != 0
    }

    #[inline(always)]
    pub(crate) fn ring_slots(&self, peer: usize) -> u32 {
        self.route(peer).pairing.ring_slots
    }

    /// What this rank writes for `peer`.
    #[inline(always)]
    pub(crate) fn outbox(&self, peer: usize) -> (Area<'_, P>, Mailbox) {
        let (region, mailbox) = self.lasting_outbox(EMPTY, peer);
        (self.area(region), mailbox)
    }

    /// What `peer` writes for this rank.
    #[inline(always)]
    pub(crate) fn inbox(&self, peer: usize) -> (Area<'_, P>, Mailbox) {
        let (region, mailbox) = self.lasting_inbox(EMPTY, peer);
        (self.area(region), mailbox)
    }

    /// [`inbox`](Self::inbox), for as long as the transport's own region is borrowed. A guest must
    /// not be removed meanwhile.
    #[inline(always)]
    pub(super) fn lasting_inbox<'r>(&self, _own: Region<'r>, peer: usize) -> (Region<'r>, Mailbox) {
        let (region, slots) = (self.route(peer).pairing.mailboxes[1], self.ring_slots(peer));
        (region, Mailbox { start: 0, slots })
    }

    #[inline(always)]
    pub(super) fn lasting_outbox<'r>(
        &self,
        _own: Region<'r>,
        peer: usize,
    ) -> (Region<'r>, Mailbox) {
        let (region, slots) = (self.route(peer).pairing.mailboxes[0], self.ring_slots(peer));
        (region, Mailbox { start: 0, slots })
    }

    /// It starts with the presence line.
    #[inline(always)]
    pub(crate) fn control_block(&self, peer: usize) -> (Area<'_, P>, usize) {
        (self.area(self.route(peer).control_block), 0)
    }

    /// The network, if `peer` is on another machine.
    #[inline(always)]
    pub(crate) fn network_to(&self, peer: usize) -> Option<&dyn Network> {
        (P::has_capabilities() && self.route(peer).pairing.is_remote)
            .then(|| self.fabric.network())?
    }

    /// A word of the presence of `peer` as its link has brought it, if it is remote.
    #[inline(always)]
    pub(super) fn remote_presence(&self, peer: usize, word: usize) -> Option<u32> {
        self.network_to(peer)?;
        // Reading the line of a peer that has sent nothing would make the kernel allocate its page.
        let (area, inbox) = self.inbox(peer);
        Some(match self.at(peer).is_source {
            true => area.load(inbox.chunk_claims() + word),
            false => 0,
        })
    }

    /// Wakes `peer` if it sleeps for that `reason`.
    #[inline(always)]
    pub(crate) fn notify_if(&self, peer: usize, reason: u32) {
        let (area, line) = self.control_block(peer);
        area.notify_by(|| line, peer, reason);
    }

    #[inline(always)]
    pub(crate) fn notify(&self, peer: usize) {
        self.notify_if(peer, ASLEEP);
    }

    #[inline(always)]
    pub(crate) fn fragment_at(&self, peer: usize, index: usize) -> (Area<'_, P>, usize) {
        let offset = index * self.fabric.layout().fragment_stride;
        (self.area(self.route(peer).fragments), offset)
    }

    #[inline(always)]
    pub(super) fn outbox_area(&self, peer: usize) -> Area<'_, P> {
        self.outbox(peer).0
    }

    #[inline(always)]
    pub(crate) fn inbox_area(&self, peer: usize) -> Area<'_, P> {
        self.inbox(peer).0
    }

    #[inline(always)]
    pub(super) fn cancel_word_at(&self, peer: usize, slot: u32) -> (Area<'_, P>, usize) {
        (self.area(self.route(peer).cancel_words), 4 * slot as usize)
    }

    /// For the offset of one of this rank's fragments.
    #[inline(always)]
    pub(crate) fn whole_region(&self) -> Area<'_, P> {
        self.area(self.fabric.region())
    }

    /// The word, and the bit in it, by which this rank announces itself to `peer`.
    pub(super) fn announcement_to(&self, peer: usize) -> (Region<'_>, usize, u32) {
        let (word, bit) = self.route(peer).pairing.announcements[0];
        (word, 0, bit)
    }

    /// The same, the other way round. A place with no peer has no bit.
    pub(super) fn announcement_by(&self, peer: usize) -> (Region<'_>, usize, u32) {
        let (word, bit) = self.route(peer).pairing.announcements[1];
        (word, 0, bit)
    }

    pub(super) fn is_lower_than(&self, peer: usize) -> bool {
        self.route(peer).pairing.is_lower
    }
}

impl<P: Platform> Transport<P> {
    /// Makes sure that there are so many places.
    pub(crate) fn reserve_places(&mut self, places: usize) -> Result<(), Full> {
        self.tables.grow(places)
    }

    /// Links a vacant `place` to the `rank` of another job's `region`.
    ///
    /// # Safety
    /// All the memory stays mapped until the guest is removed, or the transport is dropped.
    pub(crate) unsafe fn add_guest(
        &mut self,
        place: usize,
        pairing: Pairing<'_>,
        (region, layout, rank): (Region<'_>, &Layout, usize),
    ) {
        let (lines, slots) = (|it: &Region<'_>| it.size() / LINE, pairing.ring_slots);
        debug_assert!((pairing.mailboxes.iter()).all(|it| lines(it) >= slots as usize + 2));
        // SAFETY: removing the guest ends the route.
        self.at_mut(place).route = unsafe { Route::new(pairing, region, layout, rank) };
        self.add_rank(place);
        // The guest may have announced itself already.
        self.note_if_announced(place);
    }

    /// Takes back the fragments that the guest has, and makes its place vacant.
    pub(crate) fn remove_guest(&mut self, place: usize) {
        let endpoint = self.at_mut(place);
        endpoint.acknowledged = endpoint.sent;
        endpoint.close(Link::NotAdded);
        self.reclaim();
        if let Some(index) = (0..self.sources).find(|&index| self.source(index) == place) {
            self.sources -= 1;
            self.at_mut(index).source = self.at(self.sources).source;
        }
        let endpoint = self.at_mut(place);
        *endpoint = Endpoint {
            source: endpoint.source,
            ..Endpoint::NEW
        };
    }

    /// Whether `peer` has read all the fragments that it was sent.
    pub(crate) fn has_returned_fragments(&mut self, peer: usize) -> bool {
        if self.holds_fragments(peer) {
            self.reclaim();
        }
        !self.holds_fragments(peer)
    }
}
