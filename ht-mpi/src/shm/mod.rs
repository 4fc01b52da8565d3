//! What Linux ranks in one region can do. `absent.rs` stands in for it on boards.

#[allow(unsafe_code)]
mod atomics;
#[allow(unsafe_code)]
mod mappings;
mod slots;
mod ticket;

pub(crate) use atomics::{Atomics, Stripe};
pub(crate) use mappings::Mappings;
pub use mappings::refusal;
#[cfg(feature = "dynamic-processes")]
pub use slots::sweep_slots;
#[cfg(test)]
pub use slots::transfers;
pub use slots::{
    CHUNK, Call, Caller, INLINE, Kind, Offer, RADIX, Ranks, Room, Signature, Slots, cell_bytes,
};
pub(crate) use ticket::Contenders;

/// How many of the windows that last had a request are looked at in every poll.
pub(crate) const RECENT_WINDOWS: usize = 4;

/// A field of a portable type that only builds with `shm` keep.
#[derive(Clone, Copy)]
pub(crate) struct IfShm<T>(T);

impl<T: Copy> IfShm<T> {
    #[inline(always)]
    pub fn new(make: impl FnOnce() -> T) -> Self {
        Self(make())
    }

    #[inline(always)]
    pub fn get(self) -> Option<T> {
        Some(self.0)
    }
}
