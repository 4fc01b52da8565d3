//! Builds, tests, installs and measures HT.

fn main() {}
