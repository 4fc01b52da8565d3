//! Communicators (MPI 5.0, chapter 7).

pub use ht_mpi::comm::Communicator;

use crate::prelude::*;

handle!(MPI_Comm => Communicator, Kind::Comm, MPI_COMM_NULL, ErrorClass::Comm, crate::runtime::predefined_comm);
