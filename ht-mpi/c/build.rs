//! Generates the ABI's definitions and the exported symbols from the API table.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use ht_mpi_api::{Implementations, Platform, rust};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    let platform = match env::var_os("CARGO_FEATURE_HOST") {
        Some(_) => Platform::Host,
        None => Platform::Firmware,
    };
    if platform == Platform::Host {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi_abi.so.1");
        cc::Build::new()
            .file("src/op/wide.c")
            .opt_level(2)
            .extra_warnings(true)
            .try_compile("wide")?;
    }
    let implemented = Implementations::find(Path::new("src"), platform)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=HT_BUILD_DATATYPES");
    let chosen = (env::var("HT_BUILD_DATATYPES").ok()).filter(|_| platform == Platform::Firmware);
    let chosen = rust::chosen_datatypes(chosen.as_deref())?;
    fs::write(out.join("abi.rs"), rust::definitions() + &chosen)?;
    fs::write(out.join("exports.rs"), rust::exports(&implemented)?)?;
    Ok(())
}
