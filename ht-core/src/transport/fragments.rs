//! A rank's free list of fragments. A fragment that was sent is free again once the peer has
//! read past its frame, so nothing travels back but the ring's credit.

use super::{Tables, Transport};
use crate::tuning::Proximity;
use crate::{Error, Layout, Platform, Result, Settings, region};

/// A piece of the sender's memory in the region, to be sent or freed. One that is dropped is lost.
#[derive(Debug)]
#[must_use]
pub struct Fragment {
    pub(super) index: u16,
    pub(super) peer: u16,
    pub(super) length: u32,
    pub(crate) offset: usize,
}

impl Fragment {
    /// Where its data lies in the region, to write it in place.
    #[inline]
    pub fn range(&self) -> core::ops::Range<usize> {
        self.offset..self.offset + self.length as usize
    }

    /// Keeps only the first `length` bytes.
    pub fn truncate(&mut self, length: usize) {
        self.length = length.min(self.length as usize) as u32;
    }
}

/// The private state of one fragment. All zeroes mean that it is free and that the next free one is
/// its neighbour, so a zeroed table is a valid free list.
#[derive(Clone, Copy, Debug)]
pub struct FragmentRecord {
    /// How many fragments lie between it and the next free one, modulo 2^16.
    gap: u16,
    /// One more than the peer that it was sent to, or 0, and the frame that it went with.
    borrower: u16,
    sequence: u32,
}

impl FragmentRecord {
    pub(super) const NEW: Self = Self {
        gap: 0,
        borrower: 0,
        sequence: 0,
    };
}

pub(super) struct FreeList {
    /// The list runs from `first` until it comes to `grown`, the first that is not in use yet.
    first: usize,
    grown: usize,
    /// How many are allocated or lent.
    out: usize,
    step: usize,
}

impl FreeList {
    /// The fragment that will be allocated next.
    #[inline]
    pub(super) fn next(&self) -> Option<usize> {
        (self.first != self.grown).then_some(self.first)
    }

    #[inline]
    pub(super) fn new(settings: &Settings, layout: &Layout) -> Self {
        Self {
            first: 0,
            grown: layout.fragment_count.min(settings.free_list_num as usize),
            out: 0,
            step: settings.free_list_inc as usize,
        }
    }
}

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Takes a fragment of `length` bytes, at most `max_send_size`, for sending to `peer`.
    ///
    /// No peer gets more fragments than are left for the others, so one that stops reading
    /// cannot starve them.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[cfg_attr(target_os = "none", inline)]
    pub fn allocate(&mut self, peer: usize, length: usize) -> Result<Fragment> {
        self.check_peer(peer)?;
        let room = self.fragment_size();
        if length > room {
            return Err(Error::TooLong { length, room });
        }
        self.take_fragment(peer, length).ok_or(Error::Busy)
    }

    /// [`allocate`](Self::allocate) for a peer that is a rank, and a length that fits.
    #[inline(always)]
    pub(crate) fn take_fragment(&mut self, peer: usize, length: usize) -> Option<Fragment> {
        if !self.has_fragment_for(peer) {
            return None;
        }
        let index = self.free_list.first;
        self.free_list.first = (self.record(index).gap.wrapping_add(index as u16 + 1)).into();
        self.free_list.out += 1;
        self.at_mut(peer).fragments_held += 1;
        let offset = self.fabric.layout().fragment(self.fabric.rank(), index);
        Some(Fragment {
            index: index as u16,
            peer: peer as u16,
            length: length as u32,
            offset,
        })
    }

    /// Takes a fragment for `peer`, and fills it from `bytes`.
    #[inline]
    pub fn prepare(&mut self, peer: usize, bytes: &[u8]) -> Result<Fragment> {
        let fragment = self.allocate(peer, bytes.len())?;
        // Safe code can reach any word of the region, so this copy is atomic.
        region::bytes::store(self.fabric.region(), fragment.offset, bytes);
        self.fabric.publish(fragment.offset, bytes.len());
        Ok(fragment)
    }

    /// Gives back a fragment that was not sent.
    pub fn free(&mut self, fragment: Fragment) {
        self.take_back(fragment.index.into(), fragment.peer.into());
    }

    /// The most bytes in one fragment, or 0 if the layout has none.
    #[inline]
    pub fn fragment_size(&self) -> usize {
        let layout = self.fabric.layout();
        match layout.fragment_count {
            0 => 0,
            _ => layout.fragment_size,
        }
    }

    /// How many fragments the free list has grown to.
    #[doc(hidden)]
    pub fn fragments_grown(&self) -> usize {
        self.free_list.grown
    }

    #[inline(always)]
    pub(crate) fn has_fragment_for(&mut self, peer: usize) -> bool {
        self.free_list.next().is_some() && self.has_share(peer) || self.refill(peer)
    }

    #[inline]
    pub(crate) fn holds_fragments(&self, peer: usize) -> bool {
        self.at(peer).fragments_held > 0
    }

    #[inline]
    fn has_share(&self, peer: usize) -> bool {
        self.at(peer).fragments_held as usize + self.free_list.out
            < self.fabric.layout().fragment_count
    }

    #[inline]
    fn record(&mut self, index: usize) -> &mut FragmentRecord {
        crate::present(self.tables.columns_mut().1.get_mut(index))
    }

    #[inline]
    pub(super) fn lend(&mut self, fragment: Fragment, sequence: u32) {
        let record = self.record(fragment.index.into());
        (record.borrower, record.sequence) = (fragment.peer + 1, sequence);
    }

    /// Whether `peer` can have a fragment now.
    #[inline(never)]
    fn refill(&mut self, peer: usize) -> bool {
        self.reclaim();
        let has_share = self.has_share(peer);
        let list = &mut self.free_list;
        if has_share && list.next().is_none() {
            list.grown = (list.grown + list.step).min(self.fabric.layout().fragment_count);
        }
        has_share
    }

    /// Frees the fragments that peers have read.
    pub(super) fn reclaim(&mut self) {
        let mut refreshed = usize::MAX;
        for index in (0..self.free_list.grown).rev() {
            let record = *self.record(index);
            let Some(peer) = usize::from(record.borrower).checked_sub(1) else {
                continue;
            };
            if core::mem::replace(&mut refreshed, peer) != peer {
                self.time_credit(peer);
                self.read_credit(peer);
            }
            if self.was_read(peer, record.sequence) {
                self.take_back(index, peer);
            }
        }
    }

    /// Notes that a fragment is being filled for `peer`, and gives how far away that is.
    #[inline(always)]
    pub(crate) fn count_write(&mut self, peer: usize, length: usize) -> Proximity {
        if size_of::<Proximity>() == 0 {
            return Proximity::UNKNOWN;
        }
        let proximity = &mut self.at_mut(peer).proximity;
        proximity.count_write(length);
        *proximity
    }

    fn take_back(&mut self, index: usize, peer: usize) {
        let next = core::mem::replace(&mut self.free_list.first, index);
        self.free_list.out -= 1;
        let record = self.record(index);
        (record.gap, record.borrower) = (next.wrapping_sub(index + 1) as u16, 0);
        self.at_mut(peer).fragments_held -= 1;
    }
}
