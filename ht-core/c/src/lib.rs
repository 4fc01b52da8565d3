//! HT for C firmware: the transport of `include/ht_transport.h`, and the platform of
//! `include/ht_platform.h`, which the MPI library takes from here.
//!
//! With `HT_BUILD_RANKS` and `HT_BUILD_REGION_SIZE` in the environment of the build, the region's
//! layout is a constant, and the code that works it out is not linked.

#![no_std]
#![deny(unsafe_code, missing_docs)]
#![cfg_attr(not(feature = "transport"), allow(dead_code))]

#[cfg(test)]
extern crate std;

#[allow(unsafe_code)]
mod callback;
mod clock;
#[allow(unsafe_code)]
mod code;
#[allow(unsafe_code)]
mod description;
mod geometry;
#[allow(unsafe_code)]
mod node;
#[allow(unsafe_code)]
mod stop;
#[cfg(feature = "transport")]
mod transport;

pub use code::Code;
pub use description::Description;
pub use node::Node;
pub use stop::stop;
