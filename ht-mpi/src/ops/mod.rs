//! One entry for each MPI operation. The Rust API and the C binding both call these.

mod collective;
mod session;

pub use collective::{
    Form, NOT_IN_PLACE, Root, all_gather, all_reduce, all_to_all, barrier, broadcast, gather,
    neighbor_exchange, reduce, reduce_scatter, scan, scatter,
};
pub use session::{Session, Sessions, WorldModel, finalize};
