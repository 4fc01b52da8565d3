//! What differs between a Linux process and firmware: storage, locks, starting, and reporting.

#[cfg_attr(feature = "host", path = "system/host/mod.rs")]
#[cfg_attr(not(feature = "host"), path = "system/firmware/mod.rs")]
mod chosen;
mod locked;
pub mod starting;

pub use chosen::*;
pub use locked::Locked;
