//! What Linux ranks in one region can do. `absent.rs` stands in for it on boards.

mod slots;

#[cfg(test)]
pub use slots::transfers;
pub use slots::{
    CHUNK, Call, INLINE, Kind, Offer, RADIX, Ranks, Room, Signature, Slots, cell_bytes,
};
