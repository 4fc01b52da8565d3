//! The safe Rust API. It turns borrows into buffers, and calls `ops`.

pub mod collective;
pub mod comm;
mod debug;
pub mod layout;
pub mod mpi;
pub mod p2p;
pub mod window;
