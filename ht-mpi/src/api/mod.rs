//! The safe Rust API. It turns borrows into buffers, and calls `ops`.

pub mod collective;
pub mod comm;
mod debug;
pub mod layout;
#[allow(unsafe_code)]
pub mod mpi;
pub mod p2p;
#[allow(unsafe_code)]
pub mod window;
