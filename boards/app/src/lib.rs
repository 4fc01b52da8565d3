//! The source file that the variable `HT_BUILD_APP` names, built without `std`.
//!
//! It must have a `pub fn run(mpi: &Mpi) -> ht_mpi::Result<()>`. Its `println!` is defmt's.

#![no_std]

#[allow(unused_imports, reason = "an app need not print")]
#[macro_use(println)]
extern crate defmt;

include!(concat!(env!("OUT_DIR"), "/app.rs"));

pub use app::run;
