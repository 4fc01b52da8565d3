//! The atomics that lock-free code uses on the region: loom's under `--cfg loom`, or else core's.

pub use core::sync::atomic::Ordering;

#[cfg(not(loom))]
use core::sync::atomic as chosen;
#[cfg(loom)]
use loom::sync::atomic as chosen;

#[cfg(target_has_atomic = "64")]
pub use chosen::AtomicU64;
pub use chosen::{AtomicU32, fence};
