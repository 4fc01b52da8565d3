//! C firmware, which describes its machine with `ht_platform.h`.

mod message;
mod start;

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;

use ht_core::internal::List;
use ht_mpi::internal::comm::Communicator;
use ht_mpi::internal::op::WideFloats;
use ht_mpi::internal::raw::Engine;
use ht_mpi::{Error, Result};

use super::Locked;
use crate::abi::*;
pub use start::{STORE, now, start};

pub const THREAD_LEVEL: i32 = MPI_THREAD_SERIALIZED;
pub const WIDE_FLOATS: Option<&WideFloats> = None;
pub const TICK: Duration = Duration::from_micros(1);
pub const HAS_FAST_PATHS: bool = false;
pub const LINKS_ON_USE: bool = true;
pub const NAMES_FAULTS: bool = false;
pub const CLOCK_IS_GLOBAL: bool = false;
pub const HAS_ENVIRONMENT: bool = false;
pub const INDEX_BITS: u32 = 10;
pub const FIRST_SLOTS: usize = 0;

/// Firmware calls MPI from one context at a time, so there is nothing to exclude.
pub struct Lock;

impl Lock {
    pub const fn new() -> Self {
        Self
    }

    pub fn lock(&self) -> &Self {
        self
    }
}

pub fn is_threaded() -> bool {
    false
}

pub fn allow_threads(_: &Engine) {}

pub fn add(counter: &AtomicU32, amount: u32) -> u32 {
    let sum = counter.load(Relaxed).wrapping_add(amount);
    counter.store(sum, Relaxed);
    sum
}

/// A pointer to code that the linker drops unless the program can reach a [`link`](Self::link).
pub struct Optional<F>(Locked<F>);

impl<F: Copy> Optional<F> {
    /// `absent` does what `full` would do before that call.
    pub const fn new(absent: F, _full: F) -> Self {
        Self(Locked::new(absent))
    }

    #[inline(always)]
    pub fn link(&self, full: F) {
        self.0.with(|pointer| *pointer = full);
    }

    #[inline(always)]
    pub fn get(&self) -> F {
        // SAFETY: it is a reference. Were the read not volatile, the compiler might see that only
        // one value is ever stored, and use that here.
        (self.0).with(|pointer| unsafe { core::ptr::read_volatile(pointer) })
    }
}

/// A panic aborts.
#[inline(always)]
pub fn catch_panic<R>(body: impl FnOnce() -> R, _: impl FnOnce(Error) -> R) -> R {
    body()
}

/// Firmware has its own fault handlers.
pub mod faults {
    pub struct Names(pub &'static str, pub &'static [&'static str]);
    pub fn touching<const N: usize>(_: &'static Names, _: [*const u8; N], _: usize) -> impl Sized {}
    pub fn note_call(_: &'static str) {}
    pub fn note_buffer(_: &'static str, _: usize, _: usize) {}
    pub fn note_window(_: &'static str, _: usize, _: usize) {}
}

/// Firmware keeps no details of its errors.
pub mod latest {
    pub fn record(_: &ht_mpi::Error) {}

    /// A program that asks for texts gets them in fatal errors too.
    pub fn describe(_: i32) -> Option<&'static str> {
        super::message::link_texts();
        None
    }
}

pub fn note_main_thread() {}

/// Firmware does not exit.
pub fn at_exit(_: fn()) {}

/// Firmware cannot spawn, and is not spawned.
#[inline(always)]
pub fn universe_size(engine: &Engine) -> usize {
    engine.ranks()
}

#[inline(always)]
pub fn meet_parent(_: &Engine, _: &Communicator) -> Result<()> {
    Ok(())
}

#[inline(always)]
pub fn take_parent() -> Option<(Communicator, &'static str)> {
    None
}

pub fn is_main_thread() -> bool {
    true
}

pub fn with_processor_name<R>(read: impl FnOnce(&[u8]) -> R) -> R {
    read(b"firmware")
}

pub fn describe_program(_: impl Fn(&str, &[u8]) -> Result<()>) -> Result<()> {
    Ok(())
}

#[inline(always)]
pub fn fail(
    error: &Error,
    _: fn() -> Option<&'static Engine>,
    _: fn(&Error) -> Option<List<u8>>,
) -> ! {
    message::report(error)
}

pub fn abort(code: i32, _: Option<&Engine>) -> ! {
    ht::stop(code, c"")
}

// A panic stops with the transport's code for it.
const _: () = assert!(ht::Code::Internal as i32 == MPI_ERR_INTERN);
