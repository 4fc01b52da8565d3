//! A Linux process.

pub mod latest;
pub mod settings;

use core::cell::Cell;
use core::panic::AssertUnwindSafe;
use core::sync::atomic::Ordering::{AcqRel, Relaxed};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use core::time::Duration;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::string::String;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::vec::Vec;
use std::{env, format, io};

use ht_core::internal::{Boxed, List};
pub use ht_host::STORE;
pub use ht_host::internal::{at_exit, faults};
use ht_mpi::internal::comm::Communicator;
use ht_mpi::internal::op::WideFloats;
use ht_mpi::internal::raw::Engine;
use ht_mpi::internal::{Binding, join, ops};
use ht_mpi::{Error, ErrorClass, Result};
use rustix::time::{ClockId, clock_gettime};

use crate::abi::MPI_THREAD_MULTIPLE;

pub const THREAD_LEVEL: i32 = MPI_THREAD_MULTIPLE;
pub const TICK: Duration = Duration::from_nanos(1);
pub const HAS_FAST_PATHS: bool = true;
/// Whether code is reached in ways that let the linker drop what a program does not use.
pub const LINKS_ON_USE: bool = false;
/// Whether a fault in a buffer is reported with its call and argument.
pub const NAMES_FAULTS: bool = true;
pub const CLOCK_IS_GLOBAL: bool = true;
/// Whether `MPI_INFO_ENV` has keys.
pub const HAS_ENVIRONMENT: bool = true;
/// The bits of a handle that tell the objects of one kind apart.
pub const INDEX_BITS: u32 = 22;
/// How many objects of each kind are found with one load.
pub const FIRST_SLOTS: usize = 128;

static THREADED: AtomicBool = AtomicBool::new(false);

/// Whether the program has asked for `MPI_THREAD_MULTIPLE`.
#[inline]
pub fn is_threaded() -> bool {
    THREADED.load(Relaxed)
}

pub fn allow_threads(engine: &Engine) {
    engine.allow_threads();
    THREADED.store(true, Relaxed);
}

/// Adds to a counter, atomically if there are threads, and returns the sum.
#[inline]
pub fn add(counter: &AtomicU32, amount: u32) -> u32 {
    if is_threaded() {
        return counter.fetch_add(amount, AcqRel).wrapping_add(amount);
    }
    let sum = counter.load(Relaxed).wrapping_add(amount);
    counter.store(sum, Relaxed);
    sum
}

pub struct Lock(Mutex<()>);

impl Lock {
    pub const fn new() -> Self {
        Self(Mutex::new(()))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, ()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A pointer to code that firmware links only on use. Here it always leads to that code.
pub struct Optional<F>(F);

impl<F: Copy> Optional<F> {
    pub const fn new(_absent: F, full: F) -> Self {
        Self(full)
    }

    #[inline(always)]
    pub fn link(&self, _full: F) {}

    #[inline(always)]
    pub fn get(&self) -> F {
        self.0
    }
}

/// Runs `body`, so that no panic unwinds into C.
#[inline(always)]
pub fn catch_panic<R>(body: impl FnOnce() -> R, fail: impl FnOnce(Error) -> R) -> R {
    std::panic::catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| fail(Error::new(ErrorClass::Intern, "HT panicked")))
}

unsafe extern "C" {
    /// From `op/wide.c`.
    safe static ht_wide_floats: WideFloats;
}

pub static WIDE_FLOATS: Option<&WideFloats> = Some(&ht_wide_floats);

/// The engine, and `MPI_APPNUM`.
pub fn start() -> Result<(Boxed<Engine>, i32)> {
    let host = settings::join()?;
    UNIVERSE_SIZE.store(host.universe_size(), Relaxed);
    faults::catch(host.status_line());
    let program = host.program() as i32;
    Ok((join(host, Binding::C)?, program))
}

static UNIVERSE_SIZE: AtomicUsize = AtomicUsize::new(0);
/// The intercommunicator to this job's parent, until the program asks for it.
static PARENT: Mutex<Option<Communicator>> = Mutex::new(None);

pub fn universe_size(_: &Engine) -> usize {
    UNIVERSE_SIZE.load(Relaxed)
}

/// Connects a job that was spawned to its parent.
pub fn meet_parent(engine: &Engine, world: &Communicator) -> Result<()> {
    *PARENT.lock().unwrap_or_else(PoisonError::into_inner) = ops::meet_parent(engine, world)?;
    Ok(())
}

/// With its name.
pub fn take_parent() -> Option<(Communicator, &'static str)> {
    let parent = PARENT.lock().unwrap_or_else(PoisonError::into_inner).take();
    Some((parent?, ops::PARENT_NAME))
}

std::thread_local! {
    static IS_MAIN: Cell<bool> = const { Cell::new(false) };
}

pub fn note_main_thread() {
    IS_MAIN.set(true);
}

pub fn is_main_thread() -> bool {
    IS_MAIN.get()
}

/// The same on every rank, and usable before `MPI_Init`.
pub fn now() -> Duration {
    let time = clock_gettime(ClockId::Monotonic);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub fn with_processor_name<R>(read: impl FnOnce(&[u8]) -> R) -> R {
    read(rustix::system::uname().nodename().to_bytes())
}

/// Gives `set` the keys of `MPI_INFO_ENV` that do not depend on the job, with their values.
pub fn describe_program(set: impl Fn(&str, &[u8]) -> Result<()>) -> Result<()> {
    let mut arguments = env::args_os();
    set("command", arguments.next().unwrap_or_default().as_bytes())?;
    set(
        "argv",
        arguments.collect::<Vec<_>>().join(" ".as_ref()).as_bytes(),
    )?;
    set(
        "wdir",
        env::current_dir()
            .unwrap_or_default()
            .as_os_str()
            .as_bytes(),
    )?;
    set("arch", env::consts::ARCH.as_bytes())?;
    with_processor_name(|name| set("host", name))
}

/// Reports a fatal error, with the text that the program has `added` for it, and ends the job.
pub fn fail(
    error: &Error,
    engine: fn() -> Option<&'static Engine>,
    added: fn(&Error) -> Option<List<u8>>,
) -> ! {
    let rank = engine().map(|engine| format!("rank {}: ", engine.rank_in_words(engine.me())));
    let added = added(error).map(|text| format!(": {}", String::from_utf8_lossy(&text)));
    let (rank, added) = (rank.unwrap_or_default(), added.unwrap_or_default());
    let line = format!("{rank}{error:?}{added}\n");
    // One write keeps the line whole. If it fails there is no one left to tell.
    let _ = io::stderr().write_all(line.as_bytes());
    abort(error.class().code(), engine())
}

pub fn abort(code: i32, engine: Option<&Engine>) -> ! {
    match engine {
        Some(engine) => engine.abort(code),
        // Only the low byte survives, and a failure must not turn into 0.
        None if code != 0 && code as u8 == 0 => std::process::exit(1),
        None => std::process::exit(code),
    }
}
