//! Writes the C sources of `libmpi.so.12`: MPICH's binary interface, over the standard ABI.
//!
//! Each function converts its arguments, calls its `PMPI_` namesake, and converts the results. Most
//! are generated from the API table; those that take callbacks are in `runtime`. A function called
//! `mpich_Send` is exported as `MPI_Send` and `PMPI_Send`, and `mpichx_Name` as `MPIX_Name`.

mod domain;
mod signature;
mod wrapper;

use std::collections::BTreeSet;

use ht_mpi_api::api;

pub use domain::constants;
pub use signature::prototype;

/// The library that makes the loader take HT's libraries. It is built alone, with no C library.
pub const AUDITOR: &str = include_str!("../auditor.c");

macro_rules! runtime {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../runtime/", $name)))),*] };
}

const RUNTIME: [(&str, &str); 9] = runtime![
    "runtime.h",
    "arguments.c",
    "attributes.c",
    "callbacks.c",
    "closures.c",
    "events.c",
    "extensions.c",
    "integers.c",
    "removed.c"
];

/// Each source file, by name.
pub fn sources() -> Vec<(&'static str, String)> {
    let by_hand: BTreeSet<_> = RUNTIME.iter().flat_map(|it| defined_in(it.1)).collect();
    let (mut prototypes, mut wrappers) = (String::new(), String::from("#include \"runtime.h\"\n"));
    for function in &api().functions {
        let name = function.name.replacen("MPI_", "mpich_", 1);
        prototypes += &(signature::c_signature(function, &name) + ";\n");
        if !by_hand.contains(&*name) {
            wrappers += &wrapper::definition(function, &name);
        }
    }
    let mut files = Vec::from(RUNTIME.map(|(name, text)| (name, text.to_owned())));
    files.extend([
        ("domains.h", domain::conversions()),
        ("prototypes.h", prototypes),
        ("wrappers.c", wrappers),
        ("services.h", ht_mpi_fortran::SERVICES.to_owned()),
    ]);
    files
}

/// For `objcopy --redefine-syms`: moves the standard ABI's symbols out of the way.
pub fn renamings() -> String {
    let names = api().functions.iter().map(|function| &function.name);
    names
        .map(|name| format!("{name} abi_{name}\nP{name} abi_P{name}\n"))
        .collect()
}

/// A linker script that gives the functions of `sources` their exported names, and hides all else.
pub fn exports(sources: &[(&str, String)]) -> String {
    let names: BTreeSet<_> = sources.iter().flat_map(|it| defined_in(&it.1)).collect();
    let export = |name: &str| {
        let exported = (name.replacen("mpichx_", "MPIX_", 1)).replacen("mpich_", "MPI_", 1);
        format!("{exported} = {name};\nP{exported} = {name};\n")
    };
    let aliases: String = names.into_iter().map(export).collect();
    aliases + "VERSION { { global: MPI*; PMPI*; local: *; }; }\n"
}

/// The functions to export that `source` defines: those that it names and does not merely call.
fn defined_in(source: &str) -> impl Iterator<Item = &str> {
    let is_exported = |word: &&str| {
        let rest = word.strip_prefix("mpich_").or(word.strip_prefix("mpichx_"));
        rest.is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    (source.lines().filter(|line| !line.starts_with(' ')))
        .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .filter(is_exported)
}
