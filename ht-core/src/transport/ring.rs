//! Sending and receiving frames, and the credit that paces a sender.

use super::frame::{WORDS, is_stamp_of};
use super::{Fragment, Frame, Head, Link, Tables, Transport};
use crate::{Error, LINE, Platform, Result, status};

/// In a credit line: how many frames its writer has read.
const READ: usize = 0;
/// In a credit line: how much eager budget its writer has given back.
const RELEASED: usize = 4;

/// Names a frame that was sent, to ask whether the peer has read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    peer: u16,
    peer_token: u32,
    sequence: u32,
}

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Succeeds if the next [`send`](Self::send) to `peer` will.
    #[inline]
    pub fn check_room(&mut self, peer: usize) -> Result<()> {
        self.check_peer(peer)?;
        let endpoint = self.at(peer);
        if endpoint.sent == endpoint.limit {
            self.make_room(peer)
        } else {
            Ok(())
        }
    }

    /// Whether `peer` is known to have room, without a look at the region.
    #[inline]
    pub(crate) fn has_room(&self, peer: usize) -> bool {
        self.at(peer).sent != self.at(peer).limit
    }

    #[inline(never)]
    fn make_room(&mut self, peer: usize) -> Result<()> {
        if self.at(peer).is_up() {
            self.announce_to(peer);
            let credible = self.read_credit(peer);
            if !credible && !self.was_reset(peer) {
                return Err(self.condemn(peer));
            }
        } else {
            return Err(self.why_down(peer));
        }
        let slots = self.fabric.layout().ring_slots;
        let endpoint = self.at_mut(peer);
        endpoint.limit = endpoint.acknowledged.wrapping_add(slots);
        if endpoint.sent == endpoint.limit {
            Err(Error::Busy)
        } else {
            Ok(())
        }
    }

    /// Learns how far `peer` has read. False if it claims frames that were never sent.
    pub(super) fn read_credit(&mut self, peer: usize) -> bool {
        let endpoint = self.at(peer);
        let unread = endpoint.sent.wrapping_sub(endpoint.acknowledged);
        if unread == 0 {
            return true;
        }
        let read = self
            .fabric
            .load(self.fabric.layout().credit(peer, self.fabric.rank()) + READ);
        let credible = read.wrapping_sub(endpoint.acknowledged) <= unread;
        if credible {
            self.at_mut(peer).acknowledged = read;
        }
        credible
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
            if usize::from(head.length) > Head::MAX_WITH_FRAGMENT {
                return Err(Error::TooLong {
                    length: head.length.into(),
                    room: Head::MAX_WITH_FRAGMENT,
                });
            }
            self.fabric
                .publish(fragment.offset, fragment.length as usize);
        }
        Ok(self.push(peer, head, fragment.take()))
    }

    /// Sends `bytes` as one frame: in the head if they fit, or else in a fragment.
    pub fn send_immediate(&mut self, peer: usize, kind: u8, bytes: &[u8]) -> Result<Receipt> {
        self.check_room(peer)?;
        let (inline, fragment) = if bytes.len() <= Head::MAX {
            (bytes, None)
        } else {
            (&[][..], Some(self.prepare(peer, bytes)?))
        };
        Ok(self.push(peer, &Head::new(kind, inline)?, fragment))
    }

    /// Writes a frame into a slot that [`check_room`](Self::check_room) has found.
    #[inline]
    pub(crate) fn push(&mut self, peer: usize, head: &Head, fragment: Option<Fragment>) -> Receipt {
        let endpoint = self.at_mut(peer);
        let receipt = Receipt {
            peer: peer as u16,
            peer_token: endpoint.peer_token,
            sequence: endpoint.sent,
        };
        endpoint.sent = endpoint.sent.wrapping_add(1);
        let (fabric, region) = (&self.fabric, self.fabric.region());
        let slot = fabric.layout().slot(fabric.rank(), peer, receipt.sequence);
        region.store_words(
            slot + 4,
            &head.words[..usize::from(head.length).div_ceil(4).min(WORDS)],
        );
        if let Some(fragment) = &fragment {
            region.store_words(slot + LINE - 8, &[fragment.index.into(), fragment.length]);
        }
        fabric.publish(slot, LINE);
        fabric.store(slot, head.stamp(receipt.sequence, fragment.is_some()));
        fabric.notify(peer);
        if let Some(fragment) = fragment {
            self.lend(fragment, receipt.sequence);
        }
        receipt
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

    /// Where in the region a frame to `peer` will go after `skipped` others, to prefetch it.
    #[doc(hidden)]
    #[inline]
    pub fn later_slot(&self, peer: usize, skipped: u32) -> usize {
        let sequence = self.at(peer).sent.wrapping_add(skipped);
        self.fabric
            .layout()
            .slot(self.fabric.rank(), peer, sequence)
    }

    /// False if [`peek`](Self::peek) has nothing to do. It is all that an idle poll runs.
    ///
    /// # Panics
    /// If `peer` is not a rank.
    #[doc(hidden)]
    #[inline(always)]
    pub fn may_have_frame(&self, peer: usize) -> bool {
        let (layout, endpoint) = (self.fabric.layout(), self.at(peer));
        let stamp = || {
            self.fabric
                .region()
                .load(layout.slot(peer, self.fabric.rank(), endpoint.received))
        };
        !layout.is_zeroed() || endpoint.is_source && is_stamp_of(stamp(), endpoint.received)
    }

    /// The next frame from `peer`, which stays there until it is [consumed](Self::consume).
    #[inline]
    pub fn peek(&mut self, peer: usize) -> Result<Option<Frame>> {
        self.check_peer(peer)?;
        self.check_link(peer)?;
        let endpoint = self.at(peer);
        if !(endpoint.is_source && endpoint.is_up()) {
            return Ok(None);
        }
        let (fabric, sequence) = (&self.fabric, endpoint.received);
        let slot = fabric.layout().slot(peer, fabric.rank(), sequence);
        // Acquire pairs with the release of the stamp in `push`.
        let stamp = fabric.load(slot);
        if !is_stamp_of(stamp, sequence) {
            return Ok(None);
        }
        let mut words = [0; WORDS];
        fabric.refresh(slot, LINE);
        fabric.region().load_words(slot + 4, &mut words);
        match Frame::decode(fabric.layout(), peer, sequence, stamp, words) {
            Some(frame) => Ok(Some(frame)),
            None => Err(self.condemn(peer)),
        }
    }

    /// Copies a frame's head and then its fragment into the start of `buffer`.
    pub fn read(&self, frame: &Frame, buffer: &mut [u8]) -> Result<()> {
        let too_long = Error::TooLong {
            length: frame.length(),
            room: buffer.len(),
        };
        let (head, rest) = buffer
            .split_at_mut_checked(frame.head.bytes().len())
            .ok_or(too_long)?;
        let rest = rest.get_mut(..frame.fragment_length).ok_or(too_long)?;
        head.copy_from_slice(frame.head.bytes());
        self.fabric.read(frame.fragment_offset, rest);
        Ok(())
    }

    /// Gives a frame's slot and fragment back to its sender. If this fails the peer was reset
    /// meanwhile, and what was read from the frame must not be used.
    #[inline]
    pub fn consume(&mut self, frame: &Frame) -> Result<()> {
        if self.at(frame.peer).received == frame.sequence {
            self.advance(frame.peer)?;
            self.acknowledge(frame.peer);
        }
        Ok(())
    }

    /// Moves past the frame just read, without telling the peer yet.
    #[inline]
    pub(crate) fn advance(&mut self, peer: usize) -> Result<()> {
        self.check_link_after_reading(peer)?;
        let endpoint = self.at_mut(peer);
        endpoint.received = endpoint.received.wrapping_add(1);
        Ok(())
    }

    /// Returns credit for all frames read. The peer looks only when it runs short, so the line
    /// mostly stays in this rank's cache.
    #[inline]
    pub(crate) fn acknowledge(&mut self, peer: usize) {
        // Release keeps the reads of the frames before the peer's next writes to them.
        self.fabric.store(
            self.fabric.layout().credit(self.fabric.rank(), peer) + READ,
            self.at(peer).received,
        );
        self.fabric.notify_if(peer, status::WANTS_CREDIT);
    }

    /// Tells `peer` the total of eager budget given back.
    #[inline]
    pub(crate) fn release_budget(&self, peer: usize, total: u32) {
        self.fabric.store(
            self.fabric.layout().credit(self.fabric.rank(), peer) + RELEASED,
            total,
        );
    }

    #[inline(never)]
    pub(crate) fn budget_released_by(&self, peer: usize) -> u32 {
        self.fabric
            .load(self.fabric.layout().credit(peer, self.fabric.rank()) + RELEASED)
    }

    /// Copies the next frame from any peer into `buffer`, and consumes it. A frame that is too
    /// long stays where it is. Peers take turns.
    pub fn receive(&mut self, buffer: &mut [u8]) -> Result<Frame> {
        let sources = self.sources();
        for index in 0..sources {
            if let Some(frame) = self.peek(self.source(index))? {
                self.read(&frame, buffer)?;
                self.consume(&frame)?;
                self.poll_last(index);
                return Ok(frame);
            }
        }
        Err(Error::Busy)
    }

    /// Closes the link to a peer that wrote nonsense, unless a reset explains it.
    #[cold]
    pub(crate) fn condemn(&mut self, peer: usize) -> Error {
        if let Err(error) = self.check_link_after_reading(peer) {
            return error;
        }
        self.at_mut(peer).close(Link::Corrupt);
        self.report(Error::Corrupt { peer })
    }
}
