//! The table of the MPI API, and what is generated from it.
//!
//! The files in `table/` hold every function, callback type and constant of the MPI-5 standard
//! ABI. [`api`] reads them. The header, the exported symbols, the Fortran layer and the manual's
//! support table all come from that one value, so they cannot drift apart.

mod header;
mod model;
mod parse;
pub mod rust;
mod sources;
mod support;

use std::sync::LazyLock;

pub use header::{c_type, header};
pub use model::{Api, Constant, Direction, Function, Handle, Kind, Length, Parameter};
pub use sources::{Implementations, Platform};
pub use support::support_page;

/// The whole table.
pub fn api() -> &'static Api {
    static API: LazyLock<Api> = LazyLock::new(|| Api {
        functions: parse::functions(include_str!("../table/functions.txt")),
        callbacks: parse::functions(include_str!("../table/callbacks.txt")),
        constants: parse::constants(include_str!("../table/constants.txt")),
    });
    &API
}
