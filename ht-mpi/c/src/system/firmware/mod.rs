//! C firmware, which describes its machine with `include/ht_platform.h`.

mod platform;

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;

use ht_core::internal::{Boxed, LentArena, List, Store};
use ht_mpi::internal::op::WideFloats;
use ht_mpi::internal::raw::Engine;
use ht_mpi::{Error, ErrorClass, Result};

use super::Locked;
use crate::abi::*;
use platform::{Description, Node};

static ARENA: LentArena = LentArena::empty();
static NODE: Locked<Option<Description>> = Locked::new(None);

pub const STORE: Store = &ARENA;
pub const THREAD_LEVEL: i32 = MPI_THREAD_SERIALIZED;
pub const WIDE_FLOATS: Option<&WideFloats> = None;
pub const TICK: Duration = Duration::from_micros(1);
pub const HAS_FAST_PATHS: bool = false;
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

    pub fn describe(_: i32) -> Option<&'static str> {
        None
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn HT_Set_platform(platform: *const Description) -> i32 {
    // SAFETY: every version of the struct starts with its number.
    if unsafe { platform.cast::<u32>().as_ref() } != Some(&Description::VERSION) {
        return MPI_ERR_ARG;
    }
    // SAFETY: it is this version.
    let description = unsafe { *platform };
    let is_first = NODE.with(|node| node.replace(description).is_none());
    let fault = match description.fault() {
        _ if !is_first => "HT_Set_platform was called twice",
        Some(fault) => fault,
        // SAFETY: the firmware gives this memory for good, and only the first call gets here.
        None if ARENA.lend(unsafe { description.storage() }) => return MPI_SUCCESS,
        None => "storage_size is too small",
    };
    if description.can_abort() {
        report(&Error::new(ErrorClass::Arg, fault).in_call("HT_Set_platform"));
    }
    NODE.with(|node| *node = None);
    MPI_ERR_ARG
}

fn description() -> Option<Description> {
    NODE.with(|node| *node)
}

/// The engine, and `MPI_APPNUM`.
pub fn start() -> Result<(Boxed<Engine>, i32)> {
    let unset = Error::new(ErrorClass::Other, "HT_Set_platform has not been called");
    let (node, settings) = Node::new(description().ok_or(unset)?)?;
    Ok((Engine::new(node, &settings, STORE)?, 0))
}

pub fn note_main_thread() {}

/// Firmware does not exit.
pub fn at_exit(_: extern "C" fn()) {}

pub fn is_main_thread() -> bool {
    true
}

pub fn now() -> Duration {
    description().map_or(Duration::ZERO, |description| description.now())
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
    report(error)
}

/// Reports a fatal error as "call: cause = value", without `core::fmt`.
fn report(error: &Error) -> ! {
    let mut digits = itoa::Buffer::new();
    let (equals, value) = error
        .value()
        .map_or(("", ""), |value| (" = ", digits.format(value)));
    let parts = [
        error.call().unwrap_or("HT"),
        ": ",
        error.cause(),
        equals,
        value,
    ];
    let mut message = heapless::Vec::<u8, 128>::new();
    let text = parts.iter().flat_map(|part| part.bytes());
    for byte in text.take(message.capacity() - 1).chain([0]) {
        _ = message.push(byte);
    }
    end(error.class().code(), &message)
}

pub fn abort(code: i32, _: Option<&Engine>) -> ! {
    end(code, b"\0")
}

fn end(code: i32, terminated_message: &[u8]) -> ! {
    if let Some(description) = description() {
        description.abort(code, terminated_message);
    }
    loop {
        core::hint::spin_loop();
    }
}

// A static library for C is the whole of the Rust in its program, so these two fall to it.

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    end(MPI_ERR_INTERN, b"HT: internal error\0")
}

/// MPI is called from one context at a time, so there is nothing to exclude.
#[cfg(not(target_has_atomic = "32"))]
mod one_context {
    struct Empty;
    critical_section::set_impl!(Empty);

    // SAFETY: see above.
    unsafe impl critical_section::Impl for Empty {
        unsafe fn acquire() -> critical_section::RawRestoreState {}
        unsafe fn release((): critical_section::RawRestoreState) {}
    }
}
