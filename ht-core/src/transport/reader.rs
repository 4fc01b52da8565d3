//! Reads one ring in place, a frame at a time. Unlike a burst, it does not borrow the transport
//! while a frame is handled, so the handler may send.

use core::ops::Range;

use super::burst::read_ahead;
use super::frame::{HAS_FRAGMENT, is_stamp_of, kind_of, length_of};
use super::ring::READ;
use super::{Head, Tables, Transport};
use crate::atomic::{AtomicU32, Ordering};
use crate::layout::Mailbox;
use crate::{Platform, Region};

/// The place of the next frame from one peer, worked out once so that a poll is one load.
#[derive(Clone, Copy)]
pub struct Watch<'r> {
    pub(super) stamp: &'r AtomicU32,
    pub(super) sequence: u32,
}

impl Watch<'_> {
    /// Whether the frame has come.
    #[inline(always)]
    pub fn has_frame(self) -> bool {
        // Acquire pairs with the release of the stamp in `push`.
        is_stamp_of(self.stamp.load(Ordering::Acquire), self.sequence)
    }
}

/// Watches the ring from one peer, and moves on from frame to frame.
pub struct RingReader<'r> {
    next: Watch<'r>,
    inbox: Mailbox,
    peer: usize,
    credit: &'r AtomicU32,
    region: Region<'r>,
}

/// A frame that is left where it lies.
#[derive(Debug)]
pub struct InPlaceFrame {
    /// What the sender chose.
    pub kind: u8,
    /// The head's bytes.
    pub head: (*mut u8, usize),
    /// Where its fragment lies in the region, if it has one.
    pub fragment: Option<Range<usize>>,
}

impl RingReader<'_> {
    /// The rank that writes the ring.
    #[inline(always)]
    pub fn peer(&self) -> usize {
        self.peer
    }

    /// Whether the next frame has come.
    #[inline(always)]
    pub fn has_frame(&self) -> bool {
        self.next.has_frame()
    }

    #[inline(always)]
    fn slot(&self, later: u32) -> usize {
        self.inbox.slot(self.next.sequence.wrapping_add(later))
    }
}

impl<P: Platform, T: Tables> Transport<P, T> {
    /// A reader of the ring from `peer`, if its link is up. `region` is the transport's own. It must
    /// allow in-place frames, and its ranks must never sleep.
    #[doc(hidden)]
    pub fn reader<'r>(&self, region: Region<'r>, peer: usize) -> Option<RingReader<'r>> {
        let (layout, rank, endpoint) = (self.fabric.layout(), self.fabric.rank(), self.at(peer));
        let inbox = layout.mailbox(peer, rank);
        endpoint.is_up().then(|| RingReader {
            next: Watch {
                stamp: region.atomic(inbox.slot(endpoint.received)),
                sequence: endpoint.received,
            },
            inbox,
            peer,
            credit: region.atomic(layout.mailbox(rank, peer).credit() + READ),
            region,
        })
    }

    /// The frame that [has come](RingReader::has_frame) after `taken` others in a row, if it is valid.
    #[doc(hidden)]
    #[inline(always)]
    pub fn peek_in_place(&self, reader: &RingReader<'_>, taken: u32) -> Option<InPlaceFrame> {
        let slot = reader.region.line(reader.slot(0));
        let stamp = slot.load(0);
        let (fragment, room) = match stamp & HAS_FRAGMENT {
            0 => (None, Head::MAX),
            _ => {
                let (area, data) = self.fragment_of(reader.peer, slot)?;
                let start = area.region().pointer(data.start, data.len());
                let start = reader.region.offset_of(start, data.len())?;
                (Some(start..start + data.len()), Head::MAX_WITH_FRAGMENT)
            }
        };
        read_ahead(taken, |later| reader.region.prefetch(reader.slot(later)));
        let length = length_of(stamp).into();
        (length <= room).then(|| InPlaceFrame {
            kind: kind_of(stamp),
            head: (slot.pointer(4, 0), length),
            fragment,
        })
    }

    /// Gives the frame's slot and fragment back to its sender.
    #[doc(hidden)]
    #[inline(always)]
    pub fn consume_in_place(&mut self, reader: &mut RingReader<'_>, frame: InPlaceFrame) {
        if let Some(fragment) = frame.fragment {
            self.fabric.dirty(fragment);
        }
        reader.next.sequence = reader.next.sequence.wrapping_add(1);
        reader.next.stamp = reader.region.atomic(reader.slot(0));
        // Release keeps the reads of the frame before the peer's next writes to it.
        reader.credit.store(reader.next.sequence, Ordering::Release);
        self.at_mut(reader.peer).received = reader.next.sequence;
    }
}
