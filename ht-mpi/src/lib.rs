//! MPI for anything that shares memory.

#![no_std]

#[cfg(any(test, feature = "host"))]
extern crate std;

// The derive names this crate.
#[cfg(test)]
extern crate self as ht_mpi;

#[doc(hidden)]
pub mod comm;
#[doc(hidden)]
pub mod datatype;
mod error;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod file;
#[doc(hidden)]
pub mod op;

pub use datatype::{Complex, Element, Layout, Located, Order, Plain, View, ViewMut};
pub use error::{Error, ErrorClass, Result};
pub use ht_mpi_derive::{Element, test};
pub use op::{
    BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor, Max, MaxLoc, Min, MinLoc, NoOp,
    Operation, Product, Replace, Sum, UserOp,
};

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::datatype::{Datatype, Field, Record, Shape};
}
