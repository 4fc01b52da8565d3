//! A Linux process.

use core::cell::Cell;
use core::time::Duration;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::vec::Vec;
use std::{env, format, io};

use ht_core::internal::Boxed;
use ht_mpi::internal::raw::Engine;
use ht_mpi::internal::{Binding, join};
use rustix::time::{ClockId, clock_gettime};

use crate::prelude::*;
use crate::runtime::engine_if_started;

pub use ht_host::STORE;

pub const THREAD_LEVEL: i32 = MPI_THREAD_MULTIPLE;
pub const TICK: Duration = Duration::from_nanos(1);

/// The engine, and `MPI_APPNUM`.
pub fn start() -> Result<(Boxed<Engine>, i32)> {
    let host = ht_host::join()?;
    ht_host::internal::faults::catch(host.status_line());
    let program = host.program() as i32;
    Ok((join(host, Binding::C)?, program))
}

pub fn at_exit(function: extern "C" fn()) {
    unsafe extern "C" {
        safe fn atexit(function: extern "C" fn()) -> i32;
    }
    // A forked child has this handler too, but is not the rank.
    static RANK: OnceLock<(u32, extern "C" fn())> = OnceLock::new();
    extern "C" fn in_the_rank() {
        if let Some((_, function)) = RANK.get().filter(|(id, _)| *id == std::process::id()) {
            function();
        }
    }
    RANK.get_or_init(|| (std::process::id(), function));
    atexit(in_the_rank);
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

/// Sets the keys of `MPI_INFO_ENV` that do not depend on the job.
pub fn describe_program(info: &Info) -> Result<()> {
    let set = |key, value: &[u8]| match value.len() {
        0 => Ok(()),
        len => info.set(key, &value[..len.min(MPI_MAX_INFO_VAL as usize - 1)]),
    };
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

/// Reports a fatal error and ends the job.
pub fn fail(error: &Error) -> ! {
    let rank = engine_if_started().map(|engine| format!("rank {}: ", engine.rank()));
    let added = crate::error_codes::added_text(error).map(|text| format!(": {text}"));
    let (rank, added) = (rank.unwrap_or_default(), added.unwrap_or_default());
    let line = format!("{rank}{error:?}{added}\n");
    // One write keeps the line whole. If it fails there is no one left to tell.
    let _ = io::stderr().write_all(line.as_bytes());
    abort(error.class().code())
}

pub fn abort(code: i32) -> ! {
    match engine_if_started() {
        Some(engine) => engine.abort(code),
        // Only the low byte survives, and a failure must not turn into 0.
        None if code != 0 && code as u8 == 0 => std::process::exit(1),
        None => std::process::exit(code),
    }
}
