//! What nearly every chapter uses.

pub use ht_core::internal::List;
pub use ht_mpi::internal::comm::Communicator;
pub use ht_mpi::internal::datatype::Datatype;
pub use ht_mpi::{Error, ErrorClass, Result};

pub use crate::abi::*;
pub use crate::arguments::{
    Array, CountArray, Counts, Out, OutCount, OutString, non_negative, null,
};
pub use crate::handle::Handle;
pub(crate) use crate::handle::handle;
pub use crate::info::Info;
pub use crate::locked::Locked;
pub use crate::status::StatusOut;
pub use crate::system::STORE;
pub use crate::table::Kind;
