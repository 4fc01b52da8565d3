//! One entry for each MPI operation. The Rust API and the C binding both call these.

#[cfg(feature = "files")]
mod file;
mod session;

#[cfg(feature = "files")]
pub use file::{File, FilePosition, Whence};
pub use session::{Session, Sessions, WorldModel, finalize};
