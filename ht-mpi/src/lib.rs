//! MPI for anything that shares memory: Linux processes, threads and bare-metal cores.
//!
//! ```
//! let mpi = ht_mpi::init()?;
//! let world = mpi.world();
//! let ranks = world.all_reduce_one(1u64, ht_mpi::Sum)?;
//! assert_eq!(ranks, world.size() as u64);
//! # Ok::<(), ht_mpi::Error>(())
//! ```
//!
//! | For | Start at |
//! |---|---|
//! | Becoming a rank | [`init`] under `htrun`; [`run_threads`], [`run_processes`] or [`macro@test`] without it; [`Mpi::new`] on a board |
//! | Messages and collectives | [`Comm`]; [`Comm::scope`] and [`Request`] not to block |
//! | What can be sent | [`trait@Element`], and [`Layout`] for parts of a slice |
//! | One-sided communication | [`Window`] |
//! | Ranks as devices | [`queue`] |
//!
//! The default feature `host` adds Linux. Without it the crate needs neither `std` nor an
//! allocator. On a board, the feature `defmt` makes errors loggable, and `special-memory` adds
//! regions that are device memory or are cached without coherence.

#![no_std]
#![deny(missing_docs)]

#[cfg(any(test, feature = "host"))]
extern crate std;

// The derive names this crate.
#[cfg(test)]
extern crate self as ht_mpi;

mod buffered;
mod collective;
mod comm;
mod datatype;
mod debug;
mod engine;
mod error;
#[cfg(feature = "host")]
mod file;
#[cfg(feature = "host")]
mod host;
mod mpi;
mod op;
mod p2p;
mod partitioned;
pub mod queue;
mod window;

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

/// What HT's bindings and macros need. It is no part of the API: it may change in any release,
/// and it trusts its callers.
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "host")]
    pub use crate::host::run_test;

    /// What `comm` is made of.
    pub fn parts_of<'c>(comm: &'c crate::Comm<'_>) -> (&'c raw::Engine, &'c raw::Communicator) {
        (comm.engine(), comm.raw())
    }

    pub mod buffered {
        pub use crate::buffered::*;
    }
    pub mod collective {
        pub use crate::collective::*;
    }
    pub mod comm {
        pub use crate::comm::*;
    }
    pub mod datatype {
        pub use crate::datatype::*;
    }
    #[cfg(feature = "host")]
    pub mod file {
        pub use crate::file::*;
    }
    pub mod op {
        pub use crate::op::*;
    }
    pub mod partitioned {
        pub use crate::partitioned::*;
    }
    pub mod raw {
        pub use crate::comm::{Communicator, Context};
        pub use crate::engine::*;
    }
    pub mod window {
        pub use crate::window::*;
    }
}
