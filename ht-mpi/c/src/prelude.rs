//! What nearly every chapter uses.

pub use ht_core::internal::List;
pub use ht_mpi::internal::comm::{Communicator, Group};
pub use ht_mpi::internal::datatype::Datatype;
pub use ht_mpi::internal::ops;
pub use ht_mpi::internal::raw::{Elements, ElementsMut};
pub use ht_mpi::{Error, ErrorClass, Result};

pub use crate::abi::*;
pub use crate::arguments::{
    Array, CountArray, Counts, Out, OutCount, OutString, StatusOut, Strings, Text, non_negative,
    null,
};
pub use crate::objects::errhandlers::{Code, Failure};
pub use crate::objects::handle::Handle;
pub(crate) use crate::objects::handle::handle;
pub use crate::objects::held::{Held, free};
pub use crate::objects::info::Info;
pub use crate::objects::session::{join_session, report_memory_kinds, session_of};
pub use crate::runtime::engine;
pub use crate::system::{Locked, STORE};
pub use crate::table::Kind;
