//! What a link carries to a rank on another machine: packets, which keep two regions alike.

#[allow(unsafe_code)]
mod mirror;
mod packet;

pub use mirror::{Mirror, Pair, Seat};
pub use packet::{Header, Invalid, Packer, Record, Records, Signal};
