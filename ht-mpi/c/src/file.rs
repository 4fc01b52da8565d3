//! File handles (MPI 5.0, chapter 14).

#[allow(unsafe_code)]
pub mod access;
pub mod control;
#[allow(unsafe_code)]
pub mod datarep;

use crate::prelude::*;

pub type File = ht_mpi::internal::ops::File<'static>;

handle!(MPI_File => File, Kind::File, MPI_FILE_NULL, ErrorClass::File, |_| None);

/// An offset or a size in a file, which may exceed a `usize`.
fn unsigned(value: i64, name: &'static str) -> Result<u64> {
    u64::try_from(value).map_err(|_| Error::argument(ErrorClass::Arg, name, value))
}
