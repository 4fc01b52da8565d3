//! The build script of every crate here that links an image: its `memory.x`, then the linker
//! scripts of the start-up crate and of defmt.

use std::env;

fn main() {
    let directory = env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it");
    println!("cargo::rustc-link-search={directory}");
    println!("cargo::rerun-if-changed=memory.x");
    // cortex-m-rt's script includes memory.x by itself.
    if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch.starts_with("riscv")) {
        println!("cargo::rustc-link-arg-bins=-Tmemory.x");
    }
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
    println!("cargo::rustc-link-arg-bins=-Tdefmt.x");
    // Functions with the same code are linked once.
    println!("cargo::rustc-link-arg-bins=--icf=all");
}
