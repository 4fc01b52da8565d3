//! The world model (MPI 5.0, section 11.2).

use core::sync::atomic::{AtomicI32, Ordering::Relaxed};

use ht_mpi::internal::ops::WorldModel;

use crate::objects::{extras, info::ENVIRONMENT};
use crate::prelude::*;
use crate::runtime::{self, THREAD_LEVELS, engine};
use crate::scopes::scopes;
use crate::system;

/// What `MPI_Init_thread` provided.
static THREAD_LEVEL: AtomicI32 = AtomicI32::new(MPI_THREAD_SINGLE);

pub fn MPI_Init(argc: *const i32, argv: *const *const *const u8) -> Result<()> {
    MPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, &0.into())
}

pub fn MPI_Init_thread(
    _argc: *const i32,
    _argv: *const *const *const u8,
    required: i32,
    provided: Out<i32>,
) -> Result<()> {
    let mut levels = THREAD_LEVELS.into_iter();
    let level = levels.find(|&level| level >= required).unwrap_or(required);
    let level = level.min(system::THREAD_LEVEL);
    runtime::open(level, || scopes().open_world())?;
    crate::tool::engine_has_started();
    THREAD_LEVEL.store(level, Relaxed);
    provided.set(level);
    system::note_main_thread();
    if system::HAS_ENVIRONMENT {
        ENVIRONMENT.describe_program()?;
        ENVIRONMENT.set_number("maxprocs", runtime::running().world.size())?;
        ENVIRONMENT.set("thread_level", runtime::thread_level_name(level))?;
        report_memory_kinds(MPI_COMM_WORLD.0, &ENVIRONMENT)?;
    }
    Ok(())
}

pub fn MPI_Finalize() -> Result<()> {
    if scopes().world() != WorldModel::Open {
        return Err(runtime::not_running());
    }
    runtime::DELETE_ATTRIBUTES.with(|cleanup| *cleanup)()?;
    let finalized = scopes().finalize(engine());
    runtime::note_end();
    finalized?;
    // From here on an error with no object goes to the initial handler.
    extras::forget(MPI_COMM_SELF.0);
    extras::forget(MPI_COMM_WORLD.0);
    Ok(())
}

pub fn MPI_Initialized(flag: Out<i32>) {
    flag.set((scopes().world() != WorldModel::NotStarted).into());
}

pub fn MPI_Finalized(flag: Out<i32>) {
    flag.set((scopes().world() == WorldModel::Ended).into());
}

pub fn MPI_Query_thread(provided: Out<i32>) {
    provided.set(THREAD_LEVEL.load(Relaxed));
}

pub fn MPI_Is_thread_main(flag: Out<i32>) {
    flag.set(system::is_main_thread().into());
}

/// Ends the whole job, whatever the communicator.
pub fn MPI_Abort(_comm: MPI_Comm, errorcode: i32) -> Result<()> {
    let engine = runtime::engine_if_started();
    let _call = engine.map(|engine| engine.enter("MPI_Abort"));
    system::abort(errorcode, engine)
}
