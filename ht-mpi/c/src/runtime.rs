//! Whether MPI is running.

use crate::prelude::*;

pub struct Running {
    pub program: i32,
    pub ranks: i32,
}

pub fn running() -> &'static Running {
    &Running {
        program: 0,
        ranks: 1,
    }
}

pub fn is_threaded() -> bool {
    true
}

pub fn enter(_name: &'static &'static str) -> bool {
    true
}

pub fn not_running() -> Error {
    Error::new(ErrorClass::Other, "MPI_Init has not been called")
}

pub fn predefined_comm(_: MPI_Comm) -> Option<&'static Communicator> {
    None
}
