//! A rank's free list of fragments. A fragment that was sent is free again once the peer has
//! read past its frame, so nothing travels back but the ring's credit.

use super::{Tables, Transport};
use crate::{Error, Platform, Result, Settings};

const NONE: u16 = u16::MAX;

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

/// The private books on one fragment.
#[derive(Clone, Copy, Debug)]
pub struct FragmentRecord {
    next_free: u16,
    /// The peer that it was sent to, and the frame that it went with.
    lent_to: u16,
    sequence: u32,
}

impl FragmentRecord {
    pub(super) const NEW: Self = Self {
        next_free: NONE,
        lent_to: NONE,
        sequence: 0,
    };
}

pub(super) struct FreeList {
    first: u16,
    /// How many fragments exist so far, and how many of them are allocated or lent.
    grown: u16,
    out: u16,
    step: u16,
}

impl FreeList {
    /// The fragment that will be allocated next.
    #[inline]
    pub(super) fn next(&self) -> Option<usize> {
        (self.first != NONE).then_some(self.first.into())
    }

    pub(super) const fn new(settings: &Settings) -> Self {
        Self {
            first: NONE,
            grown: 0,
            out: 0,
            step: settings.free_list_inc as u16,
        }
    }
}

impl<P: Platform, T: Tables> Transport<P, T> {
    /// Takes a fragment of `length` bytes, at most `max_send_size`, for sending to `peer`.
    ///
    /// No peer gets more fragments than are left for the others, so one that stops reading
    /// cannot starve them.
    #[inline]
    pub fn allocate(&mut self, peer: usize, length: usize) -> Result<Fragment> {
        self.check_peer(peer)?;
        let room = self.fragment_size();
        if length > room {
            return Err(Error::TooLong { length, room });
        }
        if self.free_list.first == NONE || !self.has_share(peer) {
            self.refill(peer)?;
        }
        let index = self.free_list.first;
        self.free_list.first = self.record(index).next_free;
        self.free_list.out += 1;
        self.at_mut(peer).fragments_held += 1;
        let offset = self
            .fabric
            .layout()
            .fragment(self.fabric.rank(), index.into());
        Ok(Fragment {
            index,
            peer: peer as u16,
            length: length as u32,
            offset,
        })
    }

    /// Takes a fragment for `peer`, and fills it from `bytes`.
    #[inline]
    pub fn prepare(&mut self, peer: usize, bytes: &[u8]) -> Result<Fragment> {
        let fragment = self.allocate(peer, bytes.len())?;
        self.fabric.write(fragment.offset, bytes);
        Ok(fragment)
    }

    /// Gives back a fragment that was not sent.
    pub fn free(&mut self, fragment: Fragment) {
        self.take_back(fragment.index, fragment.peer.into());
    }

    /// The most bytes in one fragment, or 0 if the layout has none.
    #[inline]
    pub fn fragment_size(&self) -> usize {
        let layout = self.fabric.layout();
        if layout.fragment_count == 0 {
            0
        } else {
            layout.fragment_size
        }
    }

    /// How many fragments the free list has grown to.
    #[doc(hidden)]
    pub fn fragments_grown(&self) -> usize {
        self.free_list.grown.into()
    }

    #[inline]
    pub(crate) fn holds_fragments(&self, peer: usize) -> bool {
        self.at(peer).fragments_held > 0
    }

    #[inline]
    fn has_share(&self, peer: usize) -> bool {
        usize::from(self.at(peer).fragments_held) + usize::from(self.free_list.out)
            < self.fabric.layout().fragment_count
    }

    #[inline]
    fn record(&mut self, index: u16) -> &mut FragmentRecord {
        match self.tables.fragments_mut().get_mut(usize::from(index)) {
            Some(record) => record,
            None => crate::broken(),
        }
    }

    #[inline]
    pub(super) fn lend(&mut self, fragment: Fragment, sequence: u32) {
        *self.record(fragment.index) = FragmentRecord {
            next_free: NONE,
            lent_to: fragment.peer,
            sequence,
        };
    }

    #[inline(never)]
    fn refill(&mut self, peer: usize) -> Result<()> {
        self.reclaim();
        if !self.has_share(peer) {
            return Err(Error::Busy);
        }
        if self.free_list.first == NONE {
            self.grow_free_list(self.free_list.step.into());
        }
        Ok(())
    }

    /// Frees the fragments that peers have read.
    pub(super) fn reclaim(&mut self) {
        let mut refreshed = NONE;
        for index in (0..self.free_list.grown).rev() {
            let FragmentRecord {
                lent_to, sequence, ..
            } = *self.record(index);
            if lent_to == NONE {
                continue;
            }
            if lent_to != refreshed {
                self.read_credit(lent_to.into());
                refreshed = lent_to;
            }
            if self.was_read(lent_to.into(), sequence) {
                self.take_back(index, lent_to.into());
            }
        }
    }

    fn take_back(&mut self, index: u16, peer: usize) {
        self.push_free(index);
        self.free_list.out -= 1;
        self.at_mut(peer).fragments_held -= 1;
    }

    fn push_free(&mut self, index: u16) {
        *self.record(index) = FragmentRecord {
            next_free: self.free_list.first,
            ..FragmentRecord::NEW
        };
        self.free_list.first = index;
    }

    pub(super) fn grow_free_list(&mut self, by: usize) {
        let grown = (usize::from(self.free_list.grown) + by)
            .min(self.fabric.layout().fragment_count) as u16;
        for index in (self.free_list.grown..grown).rev() {
            self.push_free(index);
        }
        self.free_list.grown = grown;
    }
}
