//! The safe Rust API. It turns borrows into buffers, and calls `ops`.

#[allow(unsafe_code)]
#[cfg(feature = "ndarray")]
mod arrays;
#[allow(unsafe_code)]
pub mod checked;
pub mod collective;
pub mod comm;
pub mod debug;
#[allow(unsafe_code)]
#[cfg(feature = "files")]
pub mod file;
mod fix_platform;
#[allow(unsafe_code)]
mod handle;
pub mod layout;
#[allow(unsafe_code)]
pub mod mpi;
#[allow(unsafe_code)]
#[cfg_attr(not(feature = "std"), path = "owner/absent.rs")]
mod owner;
pub mod p2p;
mod rank;
#[cfg_attr(not(feature = "ndarray"), path = "strides/absent.rs")]
mod strides;
#[allow(unsafe_code)]
#[cfg(feature = "std")]
pub mod threads;
#[allow(unsafe_code)]
pub mod view;
#[allow(unsafe_code)]
pub mod window;
