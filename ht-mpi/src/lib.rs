//! MPI for anything that shares memory.

#![no_std]

#[cfg(any(test, feature = "host"))]
extern crate std;

mod error;

pub use error::{Error, ErrorClass, Result};
