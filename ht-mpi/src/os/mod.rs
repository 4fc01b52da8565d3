//! What the standard library adds: threads, and panics that unwind. `absent.rs` is for boards.

pub use std::thread::{panicking as is_panicking, sleep, yield_now};

/// Whether several threads may share an engine.
pub const HAS_THREADS: bool = true;

/// A lock that is never held while its holder waits for a peer.
pub type Mutex<T> = spin::mutex::SpinMutex<T, spin::relax::Yield>;
