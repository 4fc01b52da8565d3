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
//! | Tasks and threads | [`Comm::share`], and the methods that end in `_async` |
//! | More ranks, and other jobs | [`Comm::spawn`] and [`Port`] |
//! | Parallel files | [`File`] |
//! | Ranks as devices | [`queue`] |
//!
//! The default feature `host` adds Linux. Without it the crate needs neither `std` nor an
//! allocator. On a board, the feature `defmt` makes errors loggable, and `special-memory` adds
//! regions that are device memory or are cached without coherence. `fast-paths` makes short
//! messages faster there, and `fixed-platform` makes the engine smaller: see [`fix_platform!`]. The
//! features `ndarray` and `num-complex` make those crates' arrays buffers, and their numbers
//! elements.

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

pub use api::checked::{CheckedBuffer, CheckedElement};
pub use api::collective::{
    InPlace, Nonblocking, OrInPlace, Partition, Parts, PartsMut, Pending, Persistent,
    ReceiveBlocks, Root, SendBlocks,
};
pub use api::comm::{InterComm, PendingComm};
#[cfg(feature = "dynamic-processes")]
pub use api::comm::{Port, Program};
#[cfg(feature = "files")]
pub use api::file::{File, FileMode};
pub use api::layout::Layout;
pub use api::mpi::{Comm, Mpi};
pub use api::p2p::*;
#[cfg(feature = "std")]
pub use api::threads::SharedComm;
pub use api::view::{View, ViewMut};
pub use api::window::{Epoch, LockKind, Memory, Target, Window};
pub use comm::{Attribute, Dimension, Graph, Grid, Text, Topology, balance_dimensions};
pub use construct::Edge;
pub use datatype::{Complex, Element, Located, Order, Plain};
pub use error::{Error, ErrorClass, Result};
pub use group::{Comparison, Group, MAX_TAG};
#[cfg(feature = "host")]
pub use host::{init, init_async, init_with, run_processes, run_threads};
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
    pub use crate::engine::AnyPlatform;
    #[cfg(feature = "host")]
    pub use crate::host::run_test;
    #[cfg(feature = "observers")]
    pub use crate::observe::{Binding, join};

    /// What `comm` is made of.
    pub fn parts_of<'c>(comm: &'c crate::Comm<'_>) -> (&'c raw::Engine, &'c comm::Communicator) {
        (comm.engine(), comm.raw())
    }

    pub mod collective {
        pub use crate::collective::{
            AllReduce, Collective, Operands, ReduceScatter, Reservation, persistent, start,
            start_borrowing,
        };
    }
    pub mod comm {
        pub use crate::comm::{
            Communicator, Dimension, Graph, Grid, Topology, balance_dimensions, hints,
        };
        pub use crate::construct::Edge;
        pub use crate::group::{Comparison, Group};
    }
    pub mod datatype {
        pub use crate::datatype::{
            Combiner, DEFAULT_BLOCK, Datatype, Distribution, Field, Order, Primitive, Recipe,
            Record, Shape,
        };
    }
    #[cfg(feature = "files")]
    pub mod file {
        pub use crate::file::{Conversion, Data, Representation};
    }
    pub mod op {
        pub use crate::op::{Callback, Kernel, Op, Reduction, WideFloats};
    }
    pub mod ops {
        pub use crate::ops::release_guests;
        pub use crate::ops::{
            Address, Attempt, BufferOwner, Callbacks, Ending, Form, NOT_IN_PLACE, Origin, Pattern,
            Probed, Progress, Request, Requests, Session, Sessions, Status, Watcher, WorldModel,
            all_gather, all_reduce, all_to_all, barrier, broadcast, cart_create, cart_sub,
            comm_create, comm_create_from_group, comm_create_group, comm_dup, comm_idup,
            comm_split, complete_some, dist_graph_create, dist_graph_create_adjacent, finalize,
            gather, graph_create, intercomm_create, intercomm_create_from_groups, intercomm_merge,
            iprobe, irecv, irecv_matched, isend, isend_receive, neighbor_exchange,
            partitioned_receive, partitioned_send, probe, receive, receive_init, receive_matched,
            reduce, reduce_scatter, scan, scatter, send, send_init, send_receive, start_receive,
            start_send, test_all, test_any, wait_any, window,
        };
        #[cfg(feature = "files")]
        pub use crate::ops::{File, FilePosition, Whence};
        #[cfg(feature = "dynamic-processes")]
        pub use crate::ops::{PARENT_NAME, accept, connect, join, meet_parent, spawn};
    }
    pub mod raw {
        pub use crate::buffer::{
            Blocks, BlocksMut, Buffer, BufferMut, BytesMut, Elements, ElementsMut,
        };
        #[cfg(feature = "observers")]
        pub use crate::engine::Tapped;
        pub use crate::engine::{Claimed, Engine, Mode, Received, RequestId};
        pub use crate::group::{Context, Peer};
    }
}
