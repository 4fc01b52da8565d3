//! The build script of a program for a board: it links with `memory.x`, then with the linker scripts
//! of the start-up crate and of defmt.

use std::env;

fn main() {
    link(&env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it"));
}

/// Uses the `memory.x` in `directory`.
pub fn link(directory: &str) {
    println!("cargo::rerun-if-changed={directory}/memory.x");
    // The same program may be built for Linux, as a rank of a mixed job.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os != "none") {
        return;
    }
    println!("cargo::rustc-link-search={directory}");
    // cortex-m-rt's script includes memory.x by itself.
    if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch.starts_with("riscv")) {
        println!("cargo::rustc-link-arg-bins=-Tmemory.x");
    }
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
    println!("cargo::rustc-link-arg-bins=-Tdefmt.x");
    // Functions with the same code are linked once.
    println!("cargo::rustc-link-arg-bins=--icf=all");
}
