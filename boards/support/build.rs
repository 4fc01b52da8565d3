//! Lets a Pico's `memory.x` include `pico-stacks.x`.

fn main() {
    let directory = env!("CARGO_MANIFEST_DIR");
    println!("cargo::rustc-link-search={directory}/link");
    println!("cargo::rerun-if-changed=link");
}
