//! The process's one engine, and whether MPI is running.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

use ht_core::internal::Boxed;
use ht_mpi::internal::comm::Communicator;
use ht_mpi::internal::ops::{self, Sessions, WorldModel};
use ht_mpi::internal::raw::Engine;
use ht_mpi::{Error, ErrorClass, Result};

use crate::abi::*;
use crate::error_codes;
use crate::scopes::{Scopes, scopes};
use crate::system::{self, Locked, starting::Starting};

pub struct Running {
    engine: Boxed<Engine>,
    pub world: Communicator,
    pub self_comm: Communicator,
    pub program: i32,
    pub universe_size: i32,
}

struct Place(UnsafeCell<MaybeUninit<Running>>);

// SAFETY: it is written once, before `STARTED` is set. The engine is told to allow threads before
// a second one may call it.
unsafe impl Sync for Place {}

static RUNNING: Place = Place(UnsafeCell::new(MaybeUninit::uninit()));
static STARTED: AtomicBool = AtomicBool::new(false);
/// Whether the world model or a session is open.
static ACTIVE: AtomicBool = AtomicBool::new(false);
/// Held to change those three.
static CHANGING: Locked<()> = Locked::new(());

pub const THREAD_LEVELS: [i32; 4] = [
    MPI_THREAD_SINGLE,
    MPI_THREAD_FUNNELED,
    MPI_THREAD_SERIALIZED,
    MPI_THREAD_MULTIPLE,
];
const THREAD_LEVEL_NAMES: [&str; 4] = [
    "MPI_THREAD_SINGLE",
    "MPI_THREAD_FUNNELED",
    "MPI_THREAD_SERIALIZED",
    "MPI_THREAD_MULTIPLE",
];

pub fn named_thread_levels() -> impl Iterator<Item = (i32, &'static str)> {
    THREAD_LEVELS.into_iter().zip(THREAD_LEVEL_NAMES)
}

pub fn thread_level_name(level: i32) -> &'static str {
    let known = named_thread_levels().find(|&(known, _)| known == level);
    known.map_or("", |(_, name)| name)
}

#[inline]
pub fn is_active() -> bool {
    // Acquire pairs with the release in `open`.
    ACTIVE.load(Acquire)
}

/// Only for functions that are not `anytime`: `entry::call` has checked that MPI is active.
#[inline]
pub fn running() -> &'static Running {
    debug_assert!(STARTED.load(Acquire));
    // SAFETY: it was written before `STARTED` and `ACTIVE` were set, and is never dropped.
    unsafe { (*RUNNING.0.get()).assume_init_ref() }
}

/// As for [`running`].
#[inline]
pub fn engine() -> &'static Engine {
    &running().engine
}

/// The engine while the rank is in its job, for functions that may be called without one.
pub fn engine_if_started() -> Option<&'static Engine> {
    // Acquire pairs with the release in `open`.
    (STARTED.load(Acquire) && !scopes().has_left()).then(engine)
}

#[cold]
pub fn not_running() -> Error {
    let cause = match scopes().world() {
        WorldModel::NotStarted => "MPI_Init has not been called",
        _ => "MPI_Finalize has been called",
    };
    Error::new(ErrorClass::Other, cause)
}

/// Starts the engine if need be, and runs `body`, which opens the world model or a session.
pub fn open<T>(thread_level: i32, body: impl FnOnce() -> Result<T>) -> Result<T> {
    CHANGING.with(|()| {
        if !STARTED.load(Acquire) {
            let (engine, program) = system::start()?;
            let engine = Starting::new(engine);
            let running = Running {
                world: Communicator::world(engine.store(), engine.rank(), engine.ranks())?,
                self_comm: Communicator::self_only(engine.store(), engine.rank())?,
                program,
                universe_size: system::universe_size(&engine) as i32,
                engine: engine.finish(),
            };
            system::meet_parent(&running.engine, &running.world)?;
            // SAFETY: nothing reads it before `STARTED` is set.
            unsafe { (*RUNNING.0.get()).write(running) };
            STARTED.store(true, Release);
        }
        let opened = body()?;
        ACTIVE.store(true, Release);
        if thread_level == MPI_THREAD_MULTIPLE {
            system::allow_threads(engine());
        }
        Ok(opened)
    })
}

/// Takes the outcome of ending the world model, a session or a communicator.
pub fn ended(outcome: Result<()>) -> Result<()> {
    let outcome = unless_truncated(outcome);
    note_end();
    outcome
}

/// A truncated message at such an end is fatal, since no request is left to report it (MPI 5.0,
/// section 3.7.3).
fn unless_truncated(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.class() == ErrorClass::Truncate => {
            fail(&error.in_call("MPI_Request_free"))
        }
        _ => outcome,
    }
}

/// MPI stops running once no scope is open.
#[inline]
pub fn note_end() {
    CHANGING.with(|()| ACTIVE.store(scopes().is_any_open(), Release));
}

impl Scopes for Sessions {
    fn world(&self) -> WorldModel {
        self.world()
    }

    fn is_any_open(&self) -> bool {
        self.open_count() != 0
    }

    fn has_left(&self) -> bool {
        self.has_left()
    }

    fn open_world(&self) -> Result<()> {
        self.open_world()
    }

    fn finalize(&self, engine: &Engine) -> Result<()> {
        unless_truncated(ops::finalize(engine, Some(self)))
    }
}

/// Reports a fatal error and ends the job.
pub fn fail(error: &Error) -> ! {
    system::fail(error, engine_if_started, error_codes::added_text)
}

/// Work for `MPI_Finalize`. It is set on first use, so the linker drops it from firmware that has
/// no such use.
pub type Cleanup = Locked<fn() -> Result<()>>;

pub static DELETE_ATTRIBUTES: Cleanup = Locked::new(|| Ok(()));
