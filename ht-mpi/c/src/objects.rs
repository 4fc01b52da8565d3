//! The objects behind a program's handles, and what the binding keeps beside them.
//!
//! Operations, requests, messages, windows and files are declared by their own chapters.

pub mod attributes;
#[allow(unsafe_code)]
mod counted;
#[allow(unsafe_code)]
pub mod errhandlers;
pub mod extras;
#[allow(unsafe_code)]
pub mod handle;
#[allow(unsafe_code)]
pub mod held;
pub mod info;
pub mod predefined;
pub mod session;

use ht_core::internal::List;
use ht_mpi::internal::comm::{Communicator, Group};
use ht_mpi::internal::datatype::Datatype;
use ht_mpi::{Error, ErrorClass, Result};

use crate::abi::*;
use crate::arguments::Out;
use crate::runtime::running;
use crate::system::{Locked, STORE};
use crate::table::Kind;
use handle::{Handle, handle};

handle!(MPI_Comm => Communicator, Kind::Comm, MPI_COMM_NULL, ErrorClass::Comm, |handle| {
    if handle == MPI_COMM_WORLD {
        return Some(&running().world);
    }
    core::hint::cold_path();
    (handle == MPI_COMM_SELF).then(|| &running().self_comm)
});

static EMPTY: Group = Group::EMPTY;

handle!(MPI_Group => Group, Kind::Group, MPI_GROUP_NULL, ErrorClass::Group, |handle| {
    (handle == MPI_GROUP_EMPTY).then_some(&EMPTY)
});

handle!(MPI_Datatype => Datatype, Kind::Datatype, MPI_DATATYPE_NULL, ErrorClass::Type, predefined::datatype);
