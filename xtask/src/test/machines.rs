//! The tests on machines unlike the developer's: a cramped one, and one with another processor.

use anyhow::Result;

use crate::boards::cross;
use crate::shell::Run;
use crate::tools::{CC, Tool};
use crate::workspace::{Profile, cargo, root, target_dir};

const UNSHARE: Tool = Tool {
    program: "unshare",
    install: "sudo apt-get install util-linux",
};
const ARM_GCC: Tool = Tool {
    program: "aarch64-linux-gnu-gcc",
    install: "sudo apt-get install gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
};
const ARM_QEMU: Tool = Tool {
    program: "qemu-aarch64",
    install: "sudo apt-get install qemu-user",
};

/// The host tests as an ordinary user, on one core, with a 64 MB `/dev/shm`.
pub fn cramped() -> Result<()> {
    UNSHARE.require()?;
    CC.require()?;
    // That user may be unable to run Cargo, so what the tests would build is built first.
    Profile::Debug.build(["--package=htrun"])?;
    Profile::Debug.build(["--package=ht-mpi-c"])?;
    Profile::Debug.build(["--package=ht-mpi", "--examples"])?;
    if let Ok(found) = crate::install::open_mpi::find(None) {
        crate::install::open_mpi::build(&found, Profile::Debug)?;
    }
    let runner = root().join("tests/cramped.sh");
    cargo([
        "test",
        "--package=ht-tests",
        "--tests",
        "--no-fail-fast",
        "--config",
    ])
    .arg(format!("target.'cfg(unix)'.runner = [{runner:?}]"))
    .run()
}

/// The libraries' own tests for 64-bit Arm, under qemu-user.
pub fn aarch64() -> Result<()> {
    const TARGET: &str = "aarch64-unknown-linux-gnu";
    let (linker, qemu) = (ARM_GCC.require()?, ARM_QEMU.require()?);
    let mut test = cargo(["test", "--target", TARGET, "--no-fail-fast"]);
    if !cross::Target(TARGET).is_installed()? {
        let source = cross::library_source(&format!("rustup target add {TARGET}"))?;
        test.arg("-Zbuild-std")
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", source);
    }
    // Tests that start processes are left out: the kernel would have to know of the emulator.
    let packages = ["ht-core", "ht-host", "ht-mpi", "ht-scenarios"];
    test.args(packages.map(|name| format!("--package={name}")))
        .args(["--lib", "--test=threads"])
        .env("CARGO_TARGET_DIR", target_dir().join("aarch64"))
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", linker)
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", qemu)
        .env("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu")
        .run()
}
