//! Names the app's source file to the compiler.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=HT_BUILD_APP");
    let ring = concat!(env!("CARGO_MANIFEST_DIR"), "/../../ht-mpi/examples/ring.rs");
    let source = env::var("HT_BUILD_APP").unwrap_or(ring.to_owned());
    let out = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(
        Path::new(&out).join("app.rs"),
        format!("#[path = {source:?}]\nmod app;\n"),
    )
}
