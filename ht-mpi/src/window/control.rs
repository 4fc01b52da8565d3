//! The words of window memory through which the ranks of a window synchronise.
//!
//! ```text
//! (lock | arrivals | stripes) | fence | claim, with its target and range |
//!     for each member: lock ticket, posts, completes | (waiters | abandoned tickets | knocks)
//! ```
//! Only hosted windows have the parts in brackets, which every rank changes atomically. The rest is
//! written by its owner alone.

use ht_core::{LINE, Region};

use super::Location;

/// Processors fetch lines in pairs, so words that different ranks write are this far apart.
const APART: usize = 2 * LINE;
const FIRST_MEMBER: usize = 20;
const PER_MEMBER: usize = 12;
pub(super) const STRIPES: usize = 32;

// Offsets in the front of a hosted block, which do not depend on the rank count.
/// The count of requests for the owner's lock.
pub(super) const REQUESTS: usize = 0;
pub(super) const RELEASES: usize = 4;
/// In the first member's block: how many times members have come to a fence.
pub(super) const ARRIVALS: usize = APART;
pub(super) const FRONT: usize = stripe(STRIPES);

#[inline]
pub(super) const fn stripe(index: usize) -> usize {
    2 * APART + index * LINE
}

/// The fence word in one rank's control block.
#[derive(Clone, Copy)]
pub(super) struct Control(Location);

impl Control {
    #[inline]
    pub const fn size(members: usize, hosted: bool) -> usize {
        match hosted {
            true => {
                let sets = 2 * Self::room_for_set(members) + Self::room_for_set(2 * members);
                FRONT + Self::own_lines(members) + sets
            }
            false => FIRST_MEMBER + PER_MEMBER * members,
        }
    }

    /// The block that starts at `start`.
    #[inline]
    pub fn at(start: Location, hosted: bool) -> Self {
        Self(start + if hosted { FRONT } else { 0 })
    }

    /// How many steps of fences the owner has begun.
    #[inline]
    pub fn fence(self) -> Location {
        self.0
    }

    /// The owner's ticket for an accumulate. The target and the first and last byte follow it.
    #[inline]
    pub fn claim(self) -> Location {
        self.0 + 4
    }

    /// The owner's ticket for the lock of `member`.
    #[inline]
    pub fn ticket(self, member: usize) -> Location {
        self.0 + FIRST_MEMBER + PER_MEMBER * member
    }

    /// How many exposure epochs the owner has opened for `member`.
    #[inline]
    pub fn posts(self, member: usize) -> Location {
        self.ticket(member) + 4
    }

    /// How many access epochs the owner has completed at `member`.
    #[inline]
    pub fn completes(self, member: usize) -> Location {
        self.ticket(member) + 8
    }

    /// Those who wait for the owner's lock.
    #[inline]
    pub fn waiters(self, members: usize) -> Set {
        Set(self.0 + Self::own_lines(members), members)
    }

    /// The tickets for the owner's lock that nobody waits for any more: two bits for each member,
    /// for a shared and an exclusive one.
    #[inline]
    pub fn abandoned(self, members: usize) -> Set {
        Set(
            self.waiters(members).0 + Self::room_for_set(members),
            2 * members,
        )
    }

    /// Those who may have a request for the owner.
    #[inline]
    pub fn knocks(self, members: usize) -> Set {
        Set(
            self.abandoned(members).0 + Self::room_for_set(2 * members),
            members,
        )
    }

    #[inline]
    const fn own_lines(members: usize) -> usize {
        (FIRST_MEMBER + PER_MEMBER * members).next_multiple_of(APART)
    }

    #[inline]
    const fn room_for_set(members: usize) -> usize {
        (4 * members.div_ceil(32)).next_multiple_of(APART)
    }
}

/// A bit for each member, that any rank with shared atomics may change.
#[derive(Clone, Copy)]
pub(super) struct Set(Location, usize);

impl Set {
    pub fn mark(self, region: Region<'_>, member: usize, present: bool) {
        let bit = 1 << (member % 32);
        let (region, start) = self.0.open(region);
        update(region, start + 4 * (member / 32), |word| match present {
            true => word | bit,
            false => word & !bit,
        });
    }

    pub fn contains(self, region: Region<'_>, member: usize) -> bool {
        let (region, start) = self.0.open(region);
        region.load(start + 4 * (member / 32)) & 1 << (member % 32) != 0
    }

    pub fn is_empty(self, region: Region<'_>) -> bool {
        let (region, start) = self.0.open(region);
        (0..self.1.div_ceil(32)).all(|word| region.load(start + 4 * word) == 0)
    }

    pub fn for_each(self, region: Region<'_>, mut each: impl FnMut(usize)) {
        let (region, start) = self.0.open(region);
        for first in (0..self.1).step_by(32) {
            let mut word = region.load(start + first / 8);
            while word != 0 {
                let member = first + word.trailing_zeros() as usize;
                word &= word - 1;
                if member < self.1 {
                    each(member);
                }
            }
        }
    }
}

/// Changes a word atomically, as a full fence, and returns what it held.
#[inline]
pub(super) fn update(region: Region<'_>, offset: usize, change: impl Fn(u32) -> u32) -> u32 {
    let mut old = region.load(offset);
    while let Err(found) = region.compare_and_swap(offset, old, change(old)) {
        old = found;
    }
    old
}

/// Adds one to a word atomically, as a full fence, and returns what it then holds.
#[inline]
pub(super) fn add_one(region: Region<'_>, offset: usize) -> u32 {
    // One instruction fetches the line once, where a load before it would fetch it twice.
    #[cfg(feature = "host")]
    let old = (region.word(offset)).fetch_add(1, core::sync::atomic::Ordering::SeqCst);
    #[cfg(not(feature = "host"))]
    let old = update(region, offset, |count| count.wrapping_add(1));
    old.wrapping_add(1)
}

/// Whether a count that wraps around has got to `goal`.
#[inline]
pub(super) const fn has_reached(count: u32, goal: u32) -> bool {
    count.wrapping_sub(goal) as i32 >= 0
}
