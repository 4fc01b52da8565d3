//! What the boards have in common.
//!
//! A board's crate implements [`Chip`]. Firmware starts a rank on each core through a [`ChipJob`],
//! or through a [`Job`] if there are ranks off the chip. [`WithHandler`] is for executors.
//!
//! Without features, this crate claims nothing of the firmware's.
//!
//! | Feature | Adds |
//! |---|---|
//! | `image` | The life of a program that only runs an app, with a defmt log |
//! | `emulated` | That, and a logger, a command line and an exit code through semihosting |
//! | `pico-image` | That, and a Pico's start-up code, logger and LED |

#![no_std]
#![deny(missing_docs)]

mod chip;
mod chip_job;
#[cfg(target_arch = "arm")]
pub mod cortex;
#[cfg(feature = "emulated")]
pub mod emulated;
mod handler;
#[cfg(feature = "image")]
pub mod image;
mod interrupts;
mod job;
mod node;
#[cfg(target_arch = "arm")]
pub mod pico;
mod register;

pub use chip::{Chip, Doorbell, FOREVER};
pub use chip_job::ChipJob;
pub use handler::WithHandler;
pub use ht_core::Arena;
pub use job::{Job, RegionMemory};
pub use node::Node;
pub use register::{Register, read_counter};

/// The most cores that a [`Chip`] may have.
pub const MAX_CORES: usize = 8;
