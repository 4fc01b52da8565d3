//! The Fortran binding, for gfortran, over the C library.
//!
//! The modules hold only declarations. Every routine is a C function that converts its arguments
//! and calls its namesake in `libmpi_abi`. Both sides are generated from the table of the API;
//! what the C functions share is in `runtime/`. `cargo xtask install` compiles it all.

mod constants;
mod glue;
mod include;
mod interfaces;
mod kinds;
mod routine;
mod sizeof;

pub use include::include_file;
pub use kinds::Reals;
use routine::Style;

/// The header of what the C library offers to a Fortran binding beyond the ABI.
pub const SERVICES: &str = include_str!("../runtime/services.h");

/// The sources of the modules `mpi` and `mpi_f08`, by file name.
pub fn modules(reals: Reals) -> [(&'static str, String); 2] {
    [
        ("mpi.f90", interfaces::module(Style::Mpi, reals)),
        ("mpi_f08.f90", interfaces::module(Style::F08, reals)),
    ]
}

/// The library's sources, by file name, in the order in which they must be compiled.
pub fn sources() -> Vec<(&'static str, String)> {
    macro_rules! runtime {
        ($name:literal) => {
            (
                $name,
                include_str!(concat!("../runtime/", $name)).to_owned(),
            )
        };
    }
    let [mpi, mpi_f08] = modules(Reals::Usual);
    vec![
        ("ht_mpi_types.f90", constants::types_module()),
        mpi,
        mpi_f08,
        ("routines.c", glue::routines()),
        ("sizeof.c", sizeof::definitions()),
        runtime!("runtime.h"),
        ("services.h", SERVICES.to_owned()),
        runtime!("addresses.c"),
        runtime!("arguments.c"),
        runtime!("attributes.c"),
        runtime!("callbacks.c"),
        runtime!("fortran_only.c"),
        runtime!("kinds.c"),
        runtime!("sections.c"),
        runtime!("sentinels.c"),
        runtime!("stages.c"),
    ]
}
