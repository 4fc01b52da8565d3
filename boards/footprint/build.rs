//! Links with the board's `memory.x`, and without a logger.

fn main() {
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
}
