//! Building, flashing, measuring and testing bare-metal nodes.

pub mod c_firmware;
mod catalog;
pub mod cross;
mod emulator;
mod firmware;
pub mod flash;
mod image;
pub mod new;
mod probe;
mod project;
pub mod round_trip;
mod serial;
pub mod size;
pub mod test;

use std::os::unix::process::ExitStatusExt;
use std::process::{self, ExitStatus};

/// Ends xtask as a program that it ran has ended.
fn exit_like(status: ExitStatus) -> ! {
    process::exit(
        status
            .code()
            .unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
    )
}
