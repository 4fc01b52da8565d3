//! Links with the board's `memory.x`, and without a logger.

fn main() {
    let directory = env!("CARGO_MANIFEST_DIR");
    println!("cargo::rustc-link-search={directory}/../mps2-an521");
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
    println!("cargo::rustc-link-arg-bins=-T{directory}/no-log.x");
    println!("cargo::rustc-link-arg-bins=--icf=all");
}
