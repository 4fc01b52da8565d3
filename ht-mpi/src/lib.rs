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
#![deny(unsafe_code, missing_docs)]

#[cfg(any(test, feature = "std"))]
extern crate std;

// The derive names this crate.
#[cfg(test)]
extern crate self as ht_mpi;

mod api;
#[allow(unsafe_code)]
mod buffer;
#[allow(unsafe_code)]
mod buffered;
mod collective;
mod comm;
mod construct;
mod datatype;
mod engine;
mod error;
#[cfg(feature = "files")]
mod file;
mod group;
#[cfg(feature = "host")]
mod host;
#[cfg(feature = "observers")]
mod observe;
mod op;
mod ops;
#[cfg_attr(not(feature = "std"), path = "os/absent.rs")]
mod os;
pub mod queue;
#[cfg_attr(not(feature = "shm"), path = "shm/absent.rs")]
mod shm;
mod window;

pub use api::collective::{
    InPlace, Nonblocking, OrInPlace, Partition, Parts, PartsMut, Pending, Persistent,
    ReceiveBlocks, Root, SendBlocks,
};
pub use api::comm::{InterComm, PendingComm};
pub use api::layout::{Layout, View, ViewMut};
pub use api::mpi::{Comm, Mpi};
pub use api::p2p::*;
pub use api::window::{Epoch, LockKind, Memory, Target, Window};
pub use comm::{Attribute, Dimension, Graph, Grid, Text, Topology, balance_dimensions};
pub use construct::Edge;
pub use datatype::{Complex, Element, Located, Order, Plain};
pub use error::{Error, ErrorClass, Result};
pub use group::{Comparison, Group, MAX_TAG};
#[cfg(feature = "host")]
pub use host::{init, init_with, run_processes, run_threads};
pub use ht_core::Settings;
#[cfg(feature = "host")]
pub use ht_host::Options;
pub use ht_mpi_derive::{Element, test};
pub use op::{
    BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor, Max, MaxLoc, Min, MinLoc, NoOp,
    Operation, Product, Replace, Sum, UserOp,
};

/// What HT's bindings and macros need. It is no part of the API: it may change in any release,
/// and it trusts its callers.
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "host")]
    pub use crate::host::run_test;
    #[cfg(feature = "observers")]
    pub use crate::observe::{Binding, join};

    /// What `comm` is made of.
    pub fn parts_of<'c>(comm: &'c crate::Comm<'_>) -> (&'c raw::Engine, &'c raw::Communicator) {
        (comm.engine(), comm.raw())
    }

    pub mod collective {
        pub use crate::collective::{
            AllReduce, Collective, Operands, Persistent, ReduceScatter, Tag, start, start_borrowing,
        };
    }
    pub mod comm {
        pub use crate::comm::*;
        pub use crate::construct::Edge;
        pub use crate::group::*;
    }
    pub mod datatype {
        pub use crate::datatype::*;
    }
    #[cfg(feature = "files")]
    pub mod file {
        pub use crate::file::{Conversion, Data, Representation, View};
    }
    pub mod ops {
        pub use crate::ops::*;
    }
    pub mod op {
        pub use crate::op::*;
    }
    pub mod raw {
        pub use crate::buffer::{
            Blocks, BlocksMut, Buffer, BufferMut, Bytes, BytesMut, Elements, ElementsMut, Scratch,
        };
        pub use crate::comm::Communicator;
        pub use crate::engine::*;
        pub use crate::group::{Context, Peer};
    }
}
