//! What emulated boards get through semihosting: a command line, a log and an exit code.

mod arguments;
mod lock;

use defmt_semihosting as _;

pub use arguments::{any_word, cores, job};
pub use critical_section::set_impl as set_critical_section;
pub use lock::CoreLock;

/// Stops the emulator, which exits with `code`.
pub fn exit(code: u8) -> ! {
    // Inside the log's lock, so that no other core is cut off in the middle of a line.
    critical_section::with(|_| semihosting::process::exit(code.into()))
}
