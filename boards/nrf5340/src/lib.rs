//! HT between the two cores of the nRF5340. It is built and checked, but has **not run** on the chip.
//!
//! Turn on the feature `application` or `network`. Each core makes a [`Core`], which is its
//! `Platform`, and calls [`on_interrupt`] from two interrupt handlers. The application core also calls
//! `start_network_core`.
//!
//! Without the feature `image`, the crate claims no entry point, panic handler, logger or vector.

#![no_std]
#![deny(missing_docs)]

mod clock;
mod doorbell;
#[cfg(feature = "image")]
pub mod image;
mod platform;
#[cfg_attr(feature = "application", path = "application.rs")]
#[cfg_attr(feature = "network", path = "network.rs")]
mod this_core;
mod timer;

pub use doorbell::on_interrupt;
pub use platform::{Core, Resources};
pub use this_core::*;
pub use timer::Timer;
