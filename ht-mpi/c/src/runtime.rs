//! Starting and ending MPI, and the engine in between (MPI 5.0, chapter 11).
//!
//! `MPI_Init` or the first session starts the engine. The rank leaves its job once the world model
//! and every session have ended, and comes back for a later session. A program that uses only
//! sessions leaves when it exits.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ht_core::internal::Boxed;
use ht_mpi::internal::raw::Engine;

use crate::prelude::*;
use crate::{attributes, buffered, extras, info, scope, system};

pub struct Running {
    engine: Boxed<Engine>,
    world: Communicator,
    self_comm: Communicator,
    pub program: i32,
    pub ranks: i32,
}

struct Place(UnsafeCell<MaybeUninit<Running>>);

// SAFETY: it is written once, before `ACTIVE` is first set. The engine is told to allow threads
// before a second one may call it.
unsafe impl Sync for Place {}

static RUNNING: Place = Place(UnsafeCell::new(MaybeUninit::uninit()));
/// Whether the world model or a session is open.
static ACTIVE: AtomicBool = AtomicBool::new(false);
static THREADED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    NotStarted,
    Started,
    Ended,
}

#[derive(Clone, Copy)]
struct Life {
    engine: Stage,
    world_model: Stage,
    sessions: usize,
    /// What `MPI_Init_thread` provided.
    thread_level: i32,
}

static LIFE: Locked<Life> = Locked::new(Life {
    engine: Stage::NotStarted,
    world_model: Stage::NotStarted,
    sessions: 0,
    thread_level: MPI_THREAD_SINGLE,
});

/// Held while the rank joins or leaves, so that no session starts in the middle of that.
static JOINING: Locked<()> = Locked::new(());

/// Whether only one is open of the world model and the sessions.
pub fn has_one_scope() -> bool {
    let life = life();
    life.sessions + usize::from(life.world_model == Stage::Started) == 1
}

fn life() -> Life {
    LIFE.with(|life| *life)
}

pub const THREAD_LEVELS: [(i32, &str); 4] = [
    (MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"),
    (MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"),
    (MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"),
    (MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"),
];

pub fn thread_level_name(level: i32) -> &'static str {
    let known = THREAD_LEVELS.iter().find(|&&(known, _)| known == level);
    known.map_or("", |(_, name)| name)
}

#[inline]
pub fn is_active() -> bool {
    // Acquire pairs with the release in `Life::open`.
    ACTIVE.load(Acquire)
}

#[inline]
pub fn is_threaded() -> bool {
    cfg!(feature = "host") && THREADED.load(Relaxed)
}

/// Only for functions that are not `anytime`: `entry::call` has checked that MPI is active.
#[inline]
pub fn running() -> &'static Running {
    debug_assert!(is_active());
    // SAFETY: it was written before `ACTIVE` was set, and is never dropped.
    unsafe { (*RUNNING.0.get()).assume_init_ref() }
}

/// As for [`running`].
#[inline]
pub fn engine() -> &'static Engine {
    &running().engine
}

#[inline]
pub fn predefined_comm(handle: MPI_Comm) -> Option<&'static Communicator> {
    match handle {
        MPI_COMM_WORLD => Some(&running().world),
        MPI_COMM_SELF => Some(&running().self_comm),
        _ => None,
    }
}

/// The engine, for functions that may be called without one.
pub fn engine_if_started() -> Option<&'static Engine> {
    // SAFETY: it was written before the stage changed.
    (life().engine == Stage::Started)
        .then(|| unsafe { &*(*RUNNING.0.get()).assume_init_ref().engine })
}

#[cold]
pub fn not_running() -> Error {
    life().not_running()
}

impl Life {
    fn not_running(&self) -> Error {
        let cause = match self.world_model {
            Stage::NotStarted => "MPI_Init has not been called",
            _ => "MPI_Finalize has been called",
        };
        Error::new(ErrorClass::Other, cause)
    }

    /// Admits the world model or a session.
    fn open(&mut self, thread_level: i32) -> Result<()> {
        match self.engine {
            Stage::Ended => {
                // SAFETY: it was written before the engine ended.
                unsafe { (*RUNNING.0.get()).assume_init_ref() }
                    .engine
                    .resume()?;
                self.engine = Stage::Started;
            }
            Stage::Started => {}
            Stage::NotStarted => {
                let (engine, program) = system::start()?;
                let running = Running {
                    world: Communicator::world(engine.store(), engine.rank(), engine.ranks())?,
                    self_comm: Communicator::self_only(engine.store(), engine.rank())?,
                    program,
                    ranks: engine.ranks() as i32,
                    engine,
                };
                // SAFETY: nothing reads it before the stage or `ACTIVE` says so.
                unsafe { (*RUNNING.0.get()).write(running) };
                self.engine = Stage::Started;
            }
        }
        ACTIVE.store(true, Release);
        if thread_level == MPI_THREAD_MULTIPLE {
            engine().allow_threads();
            THREADED.store(true, Relaxed);
        }
        Ok(())
    }
}

/// Makes `change`, which closes the world model or a session. After the world model, the rank
/// leaves the job whenever no session is open.
fn close(change: impl FnOnce(&mut Life)) -> Result<()> {
    JOINING.with(|()| {
        let leaving = LIFE.with(|life| {
            change(life);
            life.sessions == 0 && life.world_model == Stage::Ended
        });
        let engine = engine_if_started().filter(|_| leaving);
        let left = engine.map_or(Ok(()), |engine| {
            scope::end_world(engine)?;
            engine.finalize()?;
            LIFE.with(|life| life.engine = Stage::Ended);
            Ok(())
        });
        LIFE.with(|life| {
            let is_used = life.sessions != 0 || life.world_model == Stage::Started;
            ACTIVE.store(is_used, Release);
        });
        left
    })
}

pub fn open_session(thread_level: i32) -> Result<()> {
    extern "C" fn leave() {
        if life().world_model == Stage::NotStarted {
            // It is too late to tell the program, and the launcher will report the rank.
            let _ = close(|life| life.world_model = Stage::Ended);
        }
    }
    let open = |life: &mut Life| {
        let is_first = life.engine == Stage::NotStarted;
        life.open(thread_level)?;
        life.sessions += 1;
        if is_first {
            system::at_exit(leave);
        }
        Ok(())
    };
    JOINING.with(|()| LIFE.with(open))
}

pub fn close_session() -> Result<()> {
    close(|life| life.sessions -= 1)
}

pub fn MPI_Init(argc: *const i32, argv: *const *const *const u8) -> Result<()> {
    MPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, &0.into())
}

pub fn MPI_Init_thread(
    _argc: *const i32,
    _argv: *const *const *const u8,
    required: i32,
    provided: Out<i32>,
) -> Result<()> {
    let mut levels = THREAD_LEVELS.iter().map(|&(level, _)| level);
    let level = levels.find(|&level| level >= required).unwrap_or(required);
    let level = level.min(system::THREAD_LEVEL);
    LIFE.with(|life| {
        if life.world_model != Stage::NotStarted {
            return Err(Error::new(ErrorClass::Other, "MPI_Init was called before"));
        }
        life.open(level)?;
        (life.world_model, life.thread_level) = (Stage::Started, level);
        Ok(())
    })?;
    provided.set(level);
    system::note_main_thread();
    if cfg!(feature = "host") {
        system::describe_program(&info::ENVIRONMENT)?;
        info::ENVIRONMENT.set_number("maxprocs", engine().ranks())?;
        info::ENVIRONMENT.set("thread_level", thread_level_name(level))?;
        crate::session::report_memory_kinds(MPI_COMM_WORLD.0, &info::ENVIRONMENT)?;
    }
    Ok(())
}

/// What must be wound up before finalizing, set by the first use of attributes or of a send
/// buffer, so that firmware which uses neither does not link them.
static WIND_UP: Locked<fn() -> Result<()>> = Locked::new(|| Ok(()));

pub fn note_belongings() {
    fn wind_up() -> Result<()> {
        for comm in [MPI_COMM_SELF, MPI_COMM_WORLD] {
            attributes::delete_all(comm.0)?;
        }
        buffered::retire_all_of(MPI_SESSION_NULL)
    }
    WIND_UP.with(|hook| *hook = wind_up);
}

pub fn MPI_Finalize() -> Result<()> {
    if life().world_model != Stage::Started {
        return Err(not_running());
    }
    WIND_UP.with(|hook| *hook)()?;
    scope::end_world(engine())?;
    close(|life| life.world_model = Stage::Ended)?;
    // From here on an error with no object goes to the initial handler.
    extras::forget(MPI_COMM_SELF.0);
    extras::forget(MPI_COMM_WORLD.0);
    Ok(())
}

pub fn MPI_Initialized(flag: Out<i32>) -> Result<()> {
    flag.set((life().world_model != Stage::NotStarted).into());
    Ok(())
}

pub fn MPI_Finalized(flag: Out<i32>) -> Result<()> {
    flag.set((life().world_model == Stage::Ended).into());
    Ok(())
}

pub fn MPI_Query_thread(provided: Out<i32>) -> Result<()> {
    provided.set(life().thread_level);
    Ok(())
}

pub fn MPI_Is_thread_main(flag: Out<i32>) -> Result<()> {
    flag.set(system::is_main_thread().into());
    Ok(())
}

/// Ends the whole job, whatever the communicator.
pub fn MPI_Abort(_comm: MPI_Comm, errorcode: i32) -> Result<()> {
    let _call = engine_if_started().map(|engine| engine.enter("MPI_Abort"));
    system::abort(errorcode)
}
