//! The words of a control block that only its owner writes.
//!
//! ```text
//! fence | claim, with its target and range | for each member: lock ticket, posts, completes
//! ```
//! In a window with shared atomics they follow those of `shm::Atomics`.

use super::Location;

const FIRST_MEMBER: usize = 20;
const PER_MEMBER: usize = 12;

/// Where they start.
#[derive(Clone, Copy)]
pub(super) struct Control(pub Location);

impl Control {
    #[inline]
    pub const fn size(members: usize) -> usize {
        FIRST_MEMBER + PER_MEMBER * members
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
}

/// Whether a count that wraps around has got to `goal`.
#[inline]
pub(super) const fn has_reached(count: u32, goal: u32) -> bool {
    count.wrapping_sub(goal) as i32 >= 0
}
