//! Compiles the C against the Open MPI whose `mpicc` is in `HT_BUILD_OPEN_MPI`, or which was
//! configured in `HT_BUILD_OPEN_MPI_SOURCE`.
//!
//! Without these variables only the Rust is compiled, so the workspace builds where Open MPI is
//! missing. `cargo xtask install` and `tree/btl/Makefile.am` set them.

#[allow(dead_code)]
#[path = "src/opal/abi.rs"]
mod abi;
#[path = "src/opal/headers.rs"]
mod headers;
#[allow(dead_code)]
mod probed {
    use std::ffi::c_int;
    include!("src/opal/unprobed.rs");
}

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use headers::Headers;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/opal");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let [mpicc, source] = ["HT_BUILD_OPEN_MPI", "HT_BUILD_OPEN_MPI_SOURCE"].map(|name| {
        println!("cargo::rerun-if-env-changed={name}");
        env::var_os(name).map(PathBuf::from)
    });
    let headers = match (&mpicc, &source) {
        (Some(mpicc), source) => Headers::of(mpicc, source.as_deref())?,
        (None, Some(source)) => Headers::in_source(source)?,
        (None, None) => {
            let unprobed = include_str!("src/opal/unprobed.rs");
            return Ok(fs::write(out.join("probed.rs"), unprobed)?);
        }
    };

    // The shim includes these, so a header that disagrees with abi.rs stops the build.
    let assertion = |fact: String| format!("_Static_assert({fact}, \"{fact}\");\n");
    let assertions = String::from_iter(abi::facts().into_iter().map(assertion));
    fs::write(out.join("facts.h"), assertions)?;

    let mut build = cc::Build::new();
    for directory in &headers.include {
        let configuration = directory.join("opal_config.h");
        if configuration.exists() {
            println!("cargo::rerun-if-changed={}", configuration.display());
        }
        build.flag("-isystem").flag(directory);
    }
    (build.include(&out).flag_if_supported("-mcx16")).warnings_into_errors(true);
    fs::write(out.join("probed.rs"), probe(&build, &out.join("probe"))?)?;
    (build.files(["src/opal/shim.c", "src/opal/version.c"])).try_compile("shim")?;
    if mpicc.is_none() {
        return Ok(());
    }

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

/// Builds `probe.c` as `program`, and returns what it prints.
fn probe(build: &cc::Build, program: &Path) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut compile = build.try_get_compiler()?.to_command();
    compile.args(["src/opal/probe.c", "-o"]).arg(program);
    if !compile.status()?.success() {
        return Err(format!("{compile:?} failed").into());
    }
    Ok(Command::new(program).output()?.stdout)
}
