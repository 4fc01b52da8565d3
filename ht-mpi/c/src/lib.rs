//! The MPI standard ABI over HT: handles and argument checks, with no MPI logic.
//!
//! To implement a function, write it under its C name in any module, with the parameters that
//! `api/table/functions.txt` gives it:
//!
//! ```text
//! pub fn MPI_Type_size(datatype: &Datatype, size: OutCount) {
//!     size.set(datatype.size());
//! }
//! ```
//!
//! One that can fail returns a `Result<()>`.
//!
//! `build.rs` finds it and exports it as `MPI_` and `PMPI_`, and as the `_c` form if there is one.
//! The generated code converts each argument to the type asked for (see `arguments.rs`), and hands
//! an error to the right error handler. A collective whose last parameter is `form: Form` serves
//! the nonblocking and persistent forms too. A function whose last parameter is `attempt: Attempt`
//! is compiled twice, as that type explains.
//!
//! A module `a::b` is the file `a/b.rs` beside `a.rs`, and is `pub` in `a`. One whose `mod` line
//! tests the feature `host` is left out of firmware.
//!
//! An `unsafe fn MPI_…` takes a pointer whose length it works out itself. It asks of its caller
//! what the standard asks of the program.

#![no_std]
#![deny(unsafe_code)]
#![allow(non_snake_case, clippy::too_many_arguments, clippy::missing_safety_doc)]

#[cfg(feature = "host")]
extern crate std;

// Each group imports only from itself and from those before it.

// The ABI, and the machine under it.
mod abi;
#[allow(unsafe_code)]
mod arguments;
#[allow(unsafe_code)]
mod system;

// The library's state.
mod error_codes;
#[allow(unsafe_code)]
mod runtime;
mod scopes;
#[allow(unsafe_code)]
mod table;

// Handles and their objects.
mod objects;
mod prelude;

// The chapters.
#[allow(unsafe_code)]
mod abi_queries;
mod attributes;
#[allow(unsafe_code)]
mod buffer;
#[allow(unsafe_code)]
mod buffered;
#[allow(unsafe_code)]
mod collective;
mod comm;
mod conversions;
mod datatype;
#[cfg(feature = "host")]
mod dynamic;
mod environment;
mod errhandler;
#[cfg_attr(not(feature = "host"), path = "file/absent.rs")]
mod file;
#[cfg_attr(not(feature = "host"), path = "fortran_services/absent.rs")]
mod fortran_services;
mod group;
mod info;
mod init;
mod names;
#[allow(unsafe_code)]
mod op;
#[allow(unsafe_code)]
mod p2p;
#[allow(unsafe_code)]
mod request;
mod session;
mod status;
mod tool;
#[allow(unsafe_code)]
mod topology;
#[allow(unsafe_code)]
mod window;

// The exported symbols, and what happens around each.
mod entry;
#[allow(unsafe_code)]
mod exports;
