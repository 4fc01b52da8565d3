//! Sessions (MPI 5.0, section 11.3).

use crate::prelude::*;

/// None can be made yet.
pub enum Session {}

handle!(MPI_Session => Session, Kind::Session, MPI_SESSION_NULL, ErrorClass::Session, |_| None);
