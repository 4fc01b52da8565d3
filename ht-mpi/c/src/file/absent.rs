//! Firmware has no files, but shares the error handlers' code.

use crate::prelude::*;

pub enum File {}

handle!(MPI_File => File, Kind::File, MPI_FILE_NULL, ErrorClass::File, |_| None);
