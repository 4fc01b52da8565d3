//! The HT shared-memory transport, without `std` or an allocator.

#![no_std]
#![deny(unsafe_code, missing_docs)]

#[cfg(any(test, loom))]
extern crate std;

mod backoff;
mod error;
#[allow(unsafe_code)]
mod fabric;
mod fitting;
mod header;
mod layout;
#[cfg(all(test, loom))]
#[allow(unsafe_code)]
mod loom_tests;
mod message;
#[allow(unsafe_code)]
mod platform;
#[allow(unsafe_code)]
mod region;
mod settings;
mod status;
#[allow(unsafe_code)]
#[doc(hidden)]
pub mod storage;
mod transport;
mod window;

pub use backoff::Backoff;
pub use error::{Capacity, Error, Result};
pub use fabric::Fabric;
pub use layout::{Contents, FORMAT_VERSION, LINE, Layout, MAX_RANKS};
#[doc(hidden)]
pub use message::Buffer;
pub use platform::{CopyError, Features, Pause, Platform, Reach};
pub use region::Region;
pub use settings::Settings;
pub use storage::{Arena, Storage, Store};
pub use transport::{Endpoint, Fixed, Fragment, Frame, Head, Receipt, Stored, Tables, Transport};
pub use window::WindowHeap;

/// What HT's other crates need. It is no part of the API: it may change in any release, and it
/// trusts its callers.
#[doc(hidden)]
pub mod internal {
    pub use crate::message::*;
    pub use crate::settings::Setting;
    pub use crate::storage::*;
}

const _: () = assert!(
    cfg!(target_endian = "little"),
    "HT needs a little-endian processor"
);

/// Stops on a broken invariant, without the formatting code that an index out of range links.
#[cold]
#[inline(never)]
const fn broken() -> ! {
    panic!("an index in ht-core is out of range")
}
