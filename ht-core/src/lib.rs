//! The HT shared-memory transport, without `std` or an allocator.

#![no_std]
#![deny(unsafe_code, missing_docs)]

#[cfg(any(test, loom))]
extern crate std;

mod backoff;
mod error;
mod fitting;
mod header;
mod layout;
#[allow(unsafe_code)]
mod platform;
#[allow(unsafe_code)]
mod region;
mod settings;
pub mod status;
#[allow(unsafe_code)]
pub mod storage;

pub use backoff::Backoff;
pub use error::{Capacity, Error, Result};
pub use layout::{Contents, FORMAT_VERSION, LINE, Layout, MAX_RANKS};
pub use platform::{CopyError, Features, Pause, Platform, Reach};
pub use region::Region;
pub use settings::{Setting, Settings};
