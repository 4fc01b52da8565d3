//! Sending and receiving frames, and the credit that paces a sender.

use core::ops::Range;

use super::frame::{HAS_FRAGMENT, Stamp, WORDS, is_stamp_of, length_of, number};
use super::reader::Watch;
use super::{Area, Endpoint, Fragment, Frame, Head, Link, Tables, Transport};
use crate::fabric::{Capability::Announcements, copy_to_start};
use crate::{Error, LINE, Platform, Region, Result, format::presence, region::bytes};

/// In a credit line: how many frames its writer has read.
pub(super) const READ: usize = 0;
/// In a credit line: how much eager budget its writer has given back.
const RELEASED: usize = 4;

/// Names a frame that was sent, to ask whether the peer has read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    peer: u16,
    peer_token: u32,
    sequence: u32,
}

/// What a look at a ring has found.
pub(crate) enum Polled<T> {
    Nothing,
    Frame(T),
    /// The link has just [broken](Transport::why_broken).
    Break,
}

/// Whether the next slot to a peer can be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Room {
    Free,
    Taken,
    /// The link is [broken](Transport::why_broken).
    Broken,
}

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Checks that the link to `peer` is up, and that its ring has room for a frame.
    #[inline]
    pub fn check_room(&mut self, peer: usize) -> Result<()> {
        self.check_peer(peer)?;
        match self.room_for(peer) {
            Room::Free => Ok(()),
            Room::Taken => Err(Error::Busy),
            Room::Broken => Err(self.why_broken(peer)),
        }
    }

    /// [`check_room`](Self::check_room) for a peer that is a rank.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn room_for(&mut self, peer: usize) -> Room {
        match self.has_room(peer) {
            true => Room::Free,
            false => self.make_room(peer),
        }
    }

    /// [`room_for`](Self::room_for) for a caller that cannot act on a broken link. Breaking it here
    /// would take a reset in, and no one would hear of that.
    #[inline(always)]
    pub(crate) fn finds_room(&mut self, peer: usize) -> bool {
        self.has_room(peer)
            || self.at(peer).is_up() && {
                self.announce_to(peer);
                self.has_more_room(peer)
            }
    }

    /// Invalid credit is left for the send that finds the ring full, which fails all that waits.
    #[inline(never)]
    pub(super) fn has_more_room(&mut self, peer: usize) -> bool {
        self.extend_limit(peer) == Some(Room::Free)
    }

    /// Whether `peer` is known to have room, without a look at the region.
    #[inline]
    pub(crate) fn has_room(&self, peer: usize) -> bool {
        let endpoint = self.at(peer);
        endpoint.sent != endpoint.limit
    }

    #[cfg_attr(not(target_os = "none"), inline(never))]
    pub(super) fn make_room(&mut self, peer: usize) -> Room {
        match self.at(peer).link {
            Link::Up => self.announce_to(peer),
            Link::Connecting => return Room::Taken,
            _ => return Room::Broken,
        }
        self.extend_limit(peer).unwrap_or_else(|| {
            self.close_as_corrupt(peer);
            Room::Broken
        })
    }

    /// Lets sends use the slots that `peer` has read, on a link that is up. `None` if its credit is invalid.
    #[inline(always)]
    fn extend_limit(&mut self, peer: usize) -> Option<Room> {
        self.read_credit(peer).then_some(())?;
        let slots = self.ring_slots(peer);
        let endpoint = self.at_mut(peer);
        endpoint.limit = endpoint.acknowledged.wrapping_add(slots);
        Some(match endpoint.sent == endpoint.limit {
            true => Room::Taken,
            false => Room::Free,
        })
    }

    /// Learns how far `peer` has read. False if it claims frames that were never sent.
    pub(super) fn read_credit(&mut self, peer: usize) -> bool {
        let endpoint = self.at(peer);
        let unread = endpoint.sent.wrapping_sub(endpoint.acknowledged);
        if unread == 0 {
            return true;
        }
        let read = self.load_credit(peer, READ);
        let credible = read.wrapping_sub(endpoint.acknowledged) <= unread;
        if credible {
            self.at_mut(peer).acknowledged = read;
        }
        credible
    }

    /// A word of the credit line that `peer` writes.
    #[inline(always)]
    pub(super) fn load_credit(&self, peer: usize, word: usize) -> u32 {
        let (area, inbox) = self.inbox(peer);
        area.load(inbox.credit() + word)
    }

    /// Now and then learns how far away `peer` is, from the time that its credit takes to come.
    #[inline(always)]
    pub(super) fn time_credit(&mut self, peer: usize) {
        let endpoint = self.tables.columns().0.get(peer);
        if let Some(endpoint) = endpoint.filter(|it| it.proximity.is_due(self.fabric.platform())) {
            let (mut proximity, known) = (endpoint.proximity, endpoint.acknowledged);
            let (area, inbox) = self.inbox(peer);
            let has_come = || area.load(inbox.credit() + READ) != known;
            proximity.measure(self.fabric.platform(), has_come);
            self.at_mut(peer).proximity = proximity;
        }
    }

    #[inline]
    pub(super) fn was_read(&self, peer: usize, sequence: u32) -> bool {
        let endpoint = self.at(peer);
        sequence.wrapping_sub(endpoint.acknowledged)
            >= endpoint.sent.wrapping_sub(endpoint.acknowledged)
    }

    /// Sends `head`, and the fragment if there is one, which is then taken. After a failure the
    /// caller still has it.
    #[inline]
    pub fn send(
        &mut self,
        peer: usize,
        head: &Head,
        fragment: &mut Option<Fragment>,
    ) -> Result<Receipt> {
        self.check_room(peer)?;
        if let Some(fragment) = fragment {
            if usize::from(fragment.peer) != peer {
                return Err(Error::NoSuchPeer { peer });
            }
            let (length, room) = (head.length.into(), Head::MAX_WITH_FRAGMENT);
            if length > room {
                return Err(Error::TooLong { length, room });
            }
            self.fabric
                .publish(fragment.offset, fragment.length as usize);
        }
        let receipt = self.next_receipt(peer);
        self.push_head(peer, head, fragment.take());
        Ok(receipt)
    }

    /// Sends `bytes` as one frame: in the head if they fit, or else in a fragment.
    pub fn send_immediate(&mut self, peer: usize, kind: u8, bytes: &[u8]) -> Result<Receipt> {
        self.check_room(peer)?;
        let (mut head, mut fragment) = (Frame::BLANK.head, None);
        head.kind = kind;
        if head.fill(bytes).is_none() {
            fragment = Some(self.prepare(peer, bytes)?);
        }
        let receipt = self.next_receipt(peer);
        self.push_head(peer, &head, fragment);
        Ok(receipt)
    }

    #[inline]
    fn next_receipt(&self, peer: usize) -> Receipt {
        // This cannot panic, so it is compiled away where the receipt is dropped.
        let endpoint = self.tables.columns().0.get(peer).unwrap_or(&Endpoint::NEW);
        Receipt {
            peer: peer as u16,
            peer_token: endpoint.peer_token,
            sequence: endpoint.sent,
        }
    }

    #[inline(always)]
    fn push_head(&mut self, peer: usize, head: &Head, fragment: Option<Fragment>) {
        let length = usize::from(head.length);
        let words = &head.words[..length.div_ceil(4).min(WORDS)];
        self.push(peer, Stamp::of(head.kind, length), words, fragment);
    }

    /// Where the head of the next frame to `peer` lies. It may be written once there is room.
    #[inline(always)]
    pub(crate) fn next_head(&self, peer: usize) -> (Area<'_, P>, usize) {
        let sequence = self.at(peer).sent;
        let (area, outbox) = self.outbox(peer);
        (area, outbox.slot(sequence) + 4)
    }

    /// Sends a frame whose head starts with `words`, in a slot that is [free](Self::room_for).
    #[inline]
    pub(crate) fn push(
        &mut self,
        peer: usize,
        stamp: Stamp,
        words: &[u32],
        fragment: Option<Fragment>,
    ) {
        let endpoint = self.at_mut(peer);
        let sequence = endpoint.sent;
        endpoint.sent = sequence.wrapping_add(1);
        let (region, outbox) = self.lasting_outbox(self.fabric.region(), peer);
        let (slot, mut stamp) = (outbox.slot(sequence), stamp.0 | number(sequence));
        region.store_words(slot + 4, words);
        if let Some(fragment) = fragment {
            region.store_words(slot + LINE - 8, &[fragment.index.into(), fragment.length]);
            stamp |= HAS_FRAGMENT;
            self.lend(fragment, sequence);
        }
        let area = self.outbox_area(peer);
        area.publish(slot, LINE);
        area.store(slot, stamp);
        self.notify(peer);
    }

    /// Whether the peer has read the frame. It fails if the peer was reset before that was known.
    pub fn is_complete(&mut self, receipt: Receipt) -> Result<bool> {
        let peer = receipt.peer.into();
        self.check_peer(peer)?;
        if self.at(peer).peer_token != receipt.peer_token || self.was_reset(peer) {
            return Err(Error::PeerReset { peer });
        }
        self.read_credit(peer);
        Ok(self.was_read(peer, receipt.sequence))
    }

    /// False if [`peek`](Self::peek) would find nothing. An idle poll runs only this.
    ///
    /// # Panics
    /// If `peer` is not a rank.
    #[doc(hidden)]
    #[inline(always)]
    pub fn may_have_frame(&self, peer: usize) -> bool {
        // A link that can be reset has to be checked at each poll.
        !self.fabric.allows(Announcements) || self.has_stamp(peer)
    }

    /// Whether the next slot from `peer` looks written, without cache maintenance.
    #[inline(always)]
    pub(crate) fn has_stamp(&self, peer: usize) -> bool {
        (self.watch(self.fabric.region(), peer)).is_some_and(|watch| watch.has_frame())
    }

    /// For a look, or many, at the next slot from `peer`. `None` if that has not announced itself.
    /// `region` is the transport's own.
    #[doc(hidden)]
    #[inline(always)]
    pub fn watch<'r>(&self, region: Region<'r>, peer: usize) -> Option<Watch<'r>> {
        let endpoint = self.at(peer);
        (endpoint.is_source || !self.fabric.allows(Announcements)).then_some(())?;
        let (region, inbox) = self.lasting_inbox(region, peer);
        Some(Watch {
            stamp: region.atomic(inbox.slot(endpoint.received)),
            sequence: endpoint.received,
        })
    }

    /// The next frame from `peer`, which stays there until it is [consumed](Self::consume).
    #[inline]
    pub fn peek(&mut self, peer: usize) -> Result<Frame> {
        self.check_peer(peer)?;
        // `read_slot` skips a peer until its announcement has been noticed.
        self.sources();
        let mut frame = Frame::BLANK;
        match self.read_slot(peer, &mut frame) {
            Polled::Nothing => Err(Error::Busy),
            Polled::Frame(()) => Ok(frame),
            Polled::Break => Err(self.why_broken(peer)),
        }
    }

    /// The slot and the stamp of the next frame from `peer`, which is a rank.
    #[inline(always)]
    pub(crate) fn next_slot(&mut self, peer: usize) -> Polled<(usize, Stamp)> {
        if !self.check_link(peer) {
            return Polled::Break;
        }
        let endpoint = self.at(peer);
        if !(endpoint.is_up() && (endpoint.is_source || !self.fabric.allows(Announcements))) {
            return Polled::Nothing;
        }
        let (sequence, (fabric, inbox)) = (endpoint.received, self.inbox(peer));
        let slot = inbox.slot(sequence);
        // Acquire pairs with the release of the stamp in `push`.
        let stamp = fabric.load(slot);
        if !is_stamp_of(stamp, sequence) {
            return Polled::Nothing;
        }
        fabric.refresh(slot, LINE);
        Polled::Frame((slot, Stamp(stamp)))
    }

    /// Where the data of that frame lies: in its fragment, or else after so many bytes of `fields`.
    /// `None` if the frame is invalid.
    #[inline(always)]
    pub(crate) fn data_of(
        &self,
        peer: usize,
        (slot, stamp): (usize, Stamp),
        fields: usize,
    ) -> Option<Range<usize>> {
        let (length, inbox) = (usize::from(length_of(stamp.0)), self.inbox_area(peer));
        match stamp.has_fragment() {
            _ if length < fields => None,
            true if length <= Head::MAX_WITH_FRAGMENT => {
                Some(self.fragment_of(peer, inbox.region().line(slot))?.1)
            }
            false if length <= Head::MAX => Some(slot + 4 + fields..slot + 4 + length),
            _ => None,
        }
    }

    /// The memory that [`data_of`](Self::data_of) gives a range of.
    #[inline(always)]
    pub(crate) fn data_area(&self, peer: usize, stamp: Stamp) -> Area<'_, P> {
        match stamp.has_fragment() {
            true => self.fragment_at(peer, 0).0,
            false => self.inbox_area(peer),
        }
    }

    /// Like [`peek`](Self::peek) for a peer that is a rank, and with no copy of the frame.
    #[inline]
    fn read_slot(&mut self, peer: usize, frame: &mut Frame) -> Polled<()> {
        let (slot, stamp) = match self.next_slot(peer) {
            Polled::Nothing => return Polled::Nothing,
            Polled::Frame(found) => found,
            Polled::Break => return Polled::Break,
        };
        (frame.peer, frame.sequence) = (peer, self.at(peer).received);
        (self.inbox_area(peer).region()).load_words(slot + 4, &mut frame.head.words);
        if frame.decode(self.fabric.layout(), stamp.0) {
            Polled::Frame(())
        } else {
            self.close_as_corrupt(peer);
            Polled::Break
        }
    }

    /// Copies a frame's head and then its fragment into the start of `buffer`.
    pub fn read(&self, frame: &Frame, buffer: &mut [u8]) -> Result<()> {
        let (length, room) = (frame.length(), buffer.len());
        let too_long = Error::TooLong { length, room };
        let rest = copy_to_start(frame.head.bytes(), buffer).ok_or(too_long)?;
        let rest = rest.get_mut(..frame.fragment_length).ok_or(too_long)?;
        self.fabric.refresh(frame.fragment_offset, rest.len());
        bytes::load(self.fabric.region(), frame.fragment_offset, rest);
        Ok(())
    }

    /// Gives a frame's slot and fragment back to its sender. If this fails the peer was reset
    /// meanwhile, and what was read from the frame must not be used.
    #[inline]
    pub fn consume(&mut self, frame: &Frame) -> Result<()> {
        if self.at(frame.peer).received == frame.sequence {
            if !self.advance(frame.peer) {
                return Err(self.why_broken(frame.peer));
            }
            self.acknowledge(frame.peer);
        }
        Ok(())
    }

    /// Moves past the frame just read, without telling the peer yet. False if the link has just
    /// [broken](Self::why_broken).
    #[inline]
    pub(crate) fn advance(&mut self, peer: usize) -> bool {
        let is_sound = self.recheck_link(peer);
        if is_sound {
            let endpoint = self.at_mut(peer);
            endpoint.received = endpoint.received.wrapping_add(1);
        }
        is_sound
    }

    /// Returns credit for all frames read. The peer reads it only when it runs low, so the line
    /// mostly stays in this rank's cache.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn acknowledge(&mut self, peer: usize) {
        let (area, outbox) = self.outbox(peer);
        // Release keeps the reads of the frames before the peer's next writes to them.
        area.store(outbox.credit() + READ, self.at(peer).received);
        self.notify_if(peer, presence::WANTS_CREDIT);
    }

    /// [`release_budget`](Self::release_budget) and [`acknowledge`](Self::acknowledge), after a burst.
    #[inline(always)]
    pub(crate) fn acknowledge_in_place(&self, peer: usize, released: u32) {
        let (area, outbox) = self.outbox(peer);
        let line = area.region().line(outbox.credit());
        line.store(RELEASED, released);
        line.store(READ, self.at(peer).received);
        self.notify_if(peer, presence::WANTS_CREDIT);
    }

    /// Tells `peer` the total of eager budget given back.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn release_budget(&self, peer: usize, total: u32) {
        let (area, outbox) = self.outbox(peer);
        area.store(outbox.credit() + RELEASED, total);
    }

    #[inline(never)]
    pub(crate) fn budget_released_by(&self, peer: usize) -> u32 {
        self.load_credit(peer, RELEASED)
    }

    /// Copies the next frame from any peer into `buffer`, and consumes it. A frame that is too
    /// long stays where it is. Peers take turns.
    pub fn receive(&mut self, buffer: &mut [u8]) -> Result<Frame> {
        let (sources, mut frame) = (self.sources(), Frame::BLANK);
        for _ in 0..sources {
            let next = self.turn + 1;
            self.turn = if next < sources { next } else { 0 };
            let peer = self.source(self.turn);
            match self.read_slot(peer, &mut frame) {
                Polled::Nothing => continue,
                Polled::Frame(()) => self.read(&frame, buffer)?,
                Polled::Break => return Err(self.why_broken(peer)),
            }
            if !self.advance(peer) {
                return Err(self.why_broken(peer));
            }
            self.acknowledge(peer);
            return Ok(frame);
        }
        Err(Error::Busy)
    }

    /// Closes the link to a peer that wrote invalid data, unless it was reset.
    #[cold]
    pub(crate) fn close_as_corrupt(&mut self, peer: usize) {
        if self.recheck_link(peer) {
            self.at_mut(peer).close(Link::Corrupt);
            self.report(peer);
        }
    }
}
