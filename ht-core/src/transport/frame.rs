//! The wire format of a ring slot.
//!
//! Word 0 of a slot is always its stamp and never data, so old data cannot pass for a stamp.
//! Its bits 0 to 14 are the frame's number, bit 15 is set, bits 16 to 23 are the kind, bits 24
//! to 29 the head's length, and bit 30 says that words 14 and 15 hold a fragment's index and length.

use zerocopy::IntoBytes;

use crate::fabric::copy_to_start;
use crate::{Error, Result};

pub(super) const WORDS: usize = 15;
const NUMBER: u32 = 0xffff;
pub(crate) const HAS_FRAGMENT: u32 = 1 << 30;

/// The part of a frame that travels in the ring's own cache line.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Head {
    pub(crate) length: u8,
    pub(crate) kind: u8,
    pub(crate) words: [u32; WORDS],
}

impl Head {
    /// The most bytes in a head.
    pub const MAX: usize = 4 * WORDS;
    /// The most bytes in a head that goes with a fragment.
    pub const MAX_WITH_FRAGMENT: usize = Self::MAX - 8;

    /// A head that holds `bytes`. The `kind` is the sender's to choose.
    #[inline]
    pub fn new(kind: u8, bytes: &[u8]) -> Result<Self> {
        let mut head = Frame::BLANK.head;
        head.kind = kind;
        let (length, room) = (bytes.len(), Self::MAX);
        head.fill(bytes).ok_or(Error::TooLong { length, room })?;
        Ok(head)
    }

    /// Replaces the data, if `bytes` fit.
    #[inline]
    pub(super) fn fill(&mut self, bytes: &[u8]) -> Option<()> {
        copy_to_start(bytes, self.words.as_mut_bytes())?;
        self.length = bytes.len() as u8;
        Some(())
    }

    /// The kind that the sender chose.
    #[inline]
    pub fn kind(&self) -> u8 {
        self.kind
    }

    /// The head's data.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.words.as_bytes()[..usize::from(self.length).min(Self::MAX)]
    }
}

/// The part of a stamp that tells a frame's kind, and the length of its head.
#[derive(Clone, Copy)]
pub(crate) struct Stamp(pub(super) u32);

impl Stamp {
    #[inline(always)]
    pub fn of(kind: u8, length: usize) -> Self {
        Self(u32::from(kind) << 16 | (length as u32) << 24)
    }

    #[inline(always)]
    pub fn kind(self) -> u8 {
        kind_of(self.0)
    }

    #[inline(always)]
    pub fn has_fragment(self) -> bool {
        self.0 & HAS_FRAGMENT != 0
    }
}

#[inline(always)]
pub(super) fn stamp_of(kind: u8, length: u8, sequence: u32, has_fragment: bool) -> u32 {
    let flag = if has_fragment { HAS_FRAGMENT } else { 0 };
    number(sequence) | Stamp::of(kind, length.into()).0 | flag
}

#[inline]
pub(super) fn number(sequence: u32) -> u32 {
    (sequence | 0x8000) & NUMBER
}

#[inline(always)]
pub(super) fn kind_of(stamp: u32) -> u8 {
    (stamp >> 16) as u8
}

#[inline(always)]
pub(crate) fn length_of(stamp: u32) -> u8 {
    (stamp >> 24) as u8 & 0x3f
}

/// Whether `stamp` belongs to frame number `sequence`.
#[inline]
pub(crate) fn is_stamp_of(stamp: u32, sequence: u32) -> bool {
    stamp & NUMBER == number(sequence)
}

/// A frame that has arrived: a checked private copy of its head, and where its fragment lies.
#[derive(Debug)]
pub struct Frame {
    pub(crate) head: Head,
    pub(crate) peer: usize,
    pub(super) sequence: u32,
    pub(crate) fragment_offset: usize,
    pub(crate) fragment_length: usize,
}

impl Frame {
    /// Room for a frame that is about to be read.
    pub(crate) const BLANK: Self = Self {
        head: Head {
            words: [0; WORDS],
            length: 0,
            kind: 0,
        },
        peer: 0,
        sequence: 0,
        fragment_offset: 0,
        fragment_length: 0,
    };

    /// Fills in the rest from `stamp` and the head's words, which are a copy of what the peer
    /// wrote. False if they are invalid.
    #[inline]
    pub(super) fn decode(&mut self, layout: &crate::Layout, stamp: u32) -> bool {
        (self.head.length, self.head.kind) = (length_of(stamp), kind_of(stamp));
        (self.fragment_offset, self.fragment_length) = (0, 0);
        let mut room = Head::MAX;
        if stamp & HAS_FRAGMENT != 0 {
            let [.., index, length] = self.head.words;
            let (index, length) = (index as usize, length as usize);
            if index >= layout.fragment_count || length > layout.fragment_size {
                return false;
            }
            (self.fragment_offset, self.fragment_length) =
                (layout.fragment(self.peer, index), length);
            room = Head::MAX_WITH_FRAGMENT;
        }
        usize::from(self.head.length) <= room
    }

    /// The rank that sent it.
    #[inline]
    pub fn peer(&self) -> usize {
        self.peer
    }

    /// The part that came in the ring.
    #[inline]
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The bytes in the head and the fragment together.
    #[inline]
    pub fn length(&self) -> usize {
        usize::from(self.head.length) + self.fragment_length
    }

    /// Where the fragment's data lies in the region, to read it in place; empty without one.
    /// Where caches are not coherent, [`refresh`](crate::Fabric::refresh) it first.
    #[inline]
    pub fn fragment(&self) -> core::ops::Range<usize> {
        self.fragment_offset..self.fragment_offset + self.fragment_length
    }
}
