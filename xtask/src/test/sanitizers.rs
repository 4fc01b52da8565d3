//! The C tests and the injected faults under AddressSanitizer, and ranks as threads under ThreadSanitizer.

use std::process::Command;

use anyhow::Result;

use super::suites::{self, ONLY_RUST, WITH_FAULTS, WITHOUT_JOBS};
use crate::boards::cross;
use crate::shell::Run;
use crate::workspace::{cargo, target_dir};

const SKIPPED: [&str; 2] = [
    // Its child crashes on purpose.
    "--skip=the_failure_of_a_child_is_reported",
    // It measures memory, of which the sanitizer holds back what is freed.
    "--skip=spawns_leak_nothing",
];

/// Naming the target keeps the flag away from build scripts and macros.
fn sanitized(subcommand: &str, sanitizer: &str, target: &str) -> Command {
    let mut command = cargo([subcommand, "--target", target]);
    command
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTFLAGS", format!("-Zsanitizer={sanitizer}"))
        .env("CARGO_TARGET_DIR", target_dir().join(sanitizer));
    command
}

pub fn address() -> Result<()> {
    let target = cross::compiler_fact("host")?;
    sanitized("build", "address", &target)
        .arg("--package=ht-mpi-c")
        .run()?;
    // A window or a message that a peer may still use is left allocated on purpose.
    sanitized("test", "address", &target)
        .args(["--package=ht-tests", "--test=injection"])
        .args(["--", "--include-ignored"])
        .env("ASAN_OPTIONS", "detect_leaks=0")
        .run()?;
    cargo(["test", "--no-fail-fast"])
        .args(suites::all_but(
            &["ht-tests"],
            &[WITHOUT_JOBS, WITH_FAULTS, ONLY_RUST],
        )?)
        .arg("--")
        .args(SKIPPED)
        .env(
            "HT_TEST_SANITIZED_LIBRARY",
            target_dir().join("address").join(target).join("debug"),
        )
        .run()
}

pub fn thread() -> Result<()> {
    // The standard library's own locks have to be seen too.
    sanitized("test", "thread", &cross::compiler_fact("host")?)
        .args(["-Zbuild-std", "--no-fail-fast"])
        .args(suites::all_but(&["ht-scenarios"], &[])?)
        .env(
            "__CARGO_TESTS_ONLY_SRC_ROOT",
            cross::library_source("rustup component add rust-src")?,
        )
        .run()
}
