//! One entry for each MPI operation. The Rust API and the C binding both call these.

mod session;

pub use session::{Session, Sessions, WorldModel, finalize};
