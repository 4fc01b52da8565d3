//! Files (MPI 5.0, chapter 14).

use crate::prelude::*;

/// None can be made yet.
pub enum File {}

handle!(MPI_File => File, Kind::File, MPI_FILE_NULL, ErrorClass::File, |_| None);
