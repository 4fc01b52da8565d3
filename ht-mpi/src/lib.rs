//! MPI for anything that shares memory.

#![no_std]

#[cfg(any(test, feature = "host"))]
extern crate std;

// The derive names this crate.
#[cfg(test)]
extern crate self as ht_mpi;

#[doc(hidden)]
pub mod buffered;
#[doc(hidden)]
pub mod collective;
#[doc(hidden)]
pub mod comm;
#[doc(hidden)]
pub mod datatype;
mod engine;
mod error;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod file;
#[cfg(feature = "host")]
mod host;
mod mpi;
#[doc(hidden)]
pub mod op;
mod p2p;
#[doc(hidden)]
pub mod partitioned;
#[doc(hidden)]
pub mod window;

pub use collective::{
    InPlace, Nonblocking, OrInPlace, Partition, Parts, PartsMut, Pending, Persistent,
    ReceiveBlocks, Root, SendBlocks,
};
pub use comm::{
    Attribute, Comparison, Dimension, Edge, Graph, Grid, Group, InterComm, PendingComm, Text,
    Topology, balance_dimensions,
};
pub use datatype::{Complex, Element, Layout, Located, Order, Plain, View, ViewMut};
pub use error::{Error, ErrorClass, Result};
#[cfg(feature = "host")]
pub use host::{init, init_with, run_processes, run_threads};
pub use ht_core::Settings;
#[cfg(feature = "host")]
pub use ht_host::Options;
pub use ht_mpi_derive::{Element, test};
pub use mpi::{Comm, Mpi};
pub use op::{
    BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor, Max, MaxLoc, Min, MinLoc, NoOp,
    Operation, Product, Replace, Sum, UserOp,
};
pub use p2p::*;
pub use window::{Epoch, LockKind, Memory, Target, Window};

/// The engine at the level of pointers, for the bindings. It may change in any release.
#[doc(hidden)]
pub mod raw {
    pub use crate::comm::{Communicator, Context};
    pub use crate::engine::*;
}

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::datatype::{Datatype, Field, Record, Shape};
    #[cfg(feature = "host")]
    pub use crate::host::run_test;
}
