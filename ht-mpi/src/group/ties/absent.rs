//! The twin of `ties` where all peers are of one job. None of it takes any room.

use super::Group;

#[derive(Clone)]
pub(super) struct Ties;

impl Ties {
    pub const NONE: Self = Self;
}

impl Group {
    #[inline(always)]
    pub(super) fn tied_like(self, _: [&Self; 2]) -> Self {
        self
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn has_guests(&self) -> bool {
        let Ties = self.ties;
        false
    }

    #[inline(always)]
    pub(crate) fn precedes(&self, other: &Self) -> bool {
        self.peer(0) < other.peer(0)
    }

    #[cfg(feature = "shm")]
    pub(crate) fn has_ended(&self, _: usize) -> bool {
        false
    }
}

pub(crate) struct Connected;

impl Connected {
    #[inline(always)]
    pub fn new(_: [&Group; 2]) -> Self {
        Self
    }
}
