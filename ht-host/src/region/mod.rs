//! The region of a job of Linux ranks, and what those ranks keep in it beside the transport.

mod control;
mod doorbell;
#[allow(unsafe_code)]
pub(crate) mod mappings;
mod meet;
mod memory;

pub(crate) use control::{ControlBlock, Identity, Stage};
pub use memory::Memory;
