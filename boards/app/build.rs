//! Names the app's source file to the compiler, and the board's `memory.x` to the linker.

#[expect(
    dead_code,
    reason = "its `main` is for a crate with a `memory.x` of its own"
)]
#[path = "../link.rs"]
mod link;

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    for feature in env::var("CARGO_CFG_FEATURE").unwrap_or_default().split(',') {
        let board = format!("{}/../{feature}", env!("CARGO_MANIFEST_DIR"));
        if Path::new(&board).join("memory.x").exists() {
            link::link(&board);
        }
    }
    println!("cargo::rerun-if-env-changed=HT_BUILD_APP");
    let ring = concat!(env!("CARGO_MANIFEST_DIR"), "/../../ht-mpi/examples/ring.rs");
    let source = env::var("HT_BUILD_APP").unwrap_or(ring.to_owned());
    let out = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(
        Path::new(&out).join("app.rs"),
        format!("#[path = {source:?}]\nmod app;\n"),
    )
}
