//! A Linux process.

use core::time::Duration;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::vec::Vec;
use std::{env, format, io};

use rustix::time::{ClockId, clock_gettime};

use crate::prelude::*;

pub use ht_host::STORE;

pub const THREAD_LEVEL: i32 = MPI_THREAD_MULTIPLE;
pub const TICK: Duration = Duration::from_nanos(1);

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
    // One write keeps the line whole. If it fails there is no one left to tell.
    let _ = io::stderr().write_all(format!("{error:?}\n").as_bytes());
    std::process::exit(error.class().code())
}
