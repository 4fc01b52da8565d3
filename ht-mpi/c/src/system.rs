//! What differs between a Linux process and firmware: storage, starting, and reporting.

#[cfg(not(feature = "host"))]
mod firmware;
#[cfg(feature = "host")]
mod host;

#[cfg(not(feature = "host"))]
pub use firmware::*;
#[cfg(feature = "host")]
pub use host::*;
