//! Compiles the C shim against the Open MPI whose `mpicc` is in `HT_BUILD_OPEN_MPI`.
//!
//! Without that variable only the Rust is compiled, so the workspace builds where Open MPI is
//! missing. `cargo xtask install` sets it.

#[allow(dead_code)]
#[path = "src/opal/abi.rs"]
mod abi;
#[path = "src/opal/headers.rs"]
mod headers;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=HT_BUILD_OPEN_MPI");
    println!("cargo::rerun-if-changed=src/opal");
    let Some(mpicc) = env::var_os("HT_BUILD_OPEN_MPI") else {
        return Ok(());
    };
    let headers = headers::Headers::of(mpicc.as_ref())?;

    // The shim includes these, so a header that disagrees with abi.rs stops the build.
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let assertions = abi::facts().map(|(expression, value)| {
        format!("_Static_assert((long long)({expression}) == {value}, \"{expression} differs\");\n")
    });
    fs::write(out.join("facts.h"), String::from_iter(assertions))?;

    let mut build = cc::Build::new();
    for directory in &headers.include {
        println!("cargo::rerun-if-changed={}", directory.display());
        build.flag("-isystem").flag(directory);
    }
    (build.file("src/opal/shim.c").include(out))
        .flag_if_supported("-mcx16")
        .warnings_into_errors(true)
        .try_compile("shim")?;
    for directory in &headers.libraries {
        println!("cargo::rustc-link-search=native={}", directory.display());
    }
    println!("cargo::rustc-link-lib=open-pal");
    // Open MPI unloads components, but memory from the pool may still be in use.
    println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    // Where the pool's file is a copy and not a link, each library must keep to its own statics.
    println!("cargo::rustc-link-arg=-Wl,-Bsymbolic");
    Ok(())
}
