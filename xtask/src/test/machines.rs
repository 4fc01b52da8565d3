//! The tests on machines unlike the developer's: a cramped one, and those with other processors.

use anyhow::Result;

use super::suites;
use crate::boards::cross;
use crate::shell::Run;
use crate::tools::{CC, Tool};
use crate::workspace::{Profile, cargo, root, target_dir};

const UNSHARE: Tool = Tool {
    program: "unshare",
    install: "sudo apt-get install util-linux",
};

/// Linux on another processor.
pub struct Foreign {
    target: &'static str,
    gcc: Tool,
    qemu: Tool,
    /// Where its C library is.
    prefix: &'static str,
}

pub const AARCH64: Foreign = Foreign {
    target: "aarch64-unknown-linux-gnu",
    gcc: Tool {
        program: "aarch64-linux-gnu-gcc",
        install: "sudo apt-get install gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
    },
    qemu: Tool {
        program: "qemu-aarch64",
        install: "sudo apt-get install qemu-user",
    },
    prefix: "/usr/aarch64-linux-gnu",
};
pub const ARMV7: Foreign = Foreign {
    target: "armv7-unknown-linux-gnueabihf",
    gcc: Tool {
        program: "arm-linux-gnueabihf-gcc",
        install: "sudo apt-get install gcc-arm-linux-gnueabihf libc6-dev-armhf-cross",
    },
    qemu: Tool {
        program: "qemu-arm",
        install: "sudo apt-get install qemu-user",
    },
    prefix: "/usr/arm-linux-gnueabihf",
};

/// The host tests as an ordinary user, on one core, with a 64 MB `/dev/shm`.
pub fn cramped() -> Result<()> {
    UNSHARE.require()?;
    CC.require()?;
    // That user may be unable to run Cargo, so what the tests would build is built first.
    Profile::Debug.build(["--package=htrun"])?;
    Profile::Debug.build(["--package=ht-mpi-c"])?;
    Profile::Debug.build([
        "--package=ht-mpi",
        "--examples",
        "--features=ndarray,num-complex",
    ])?;
    if let Ok(found) = crate::install::open_mpi::Args::default().find() {
        found.build(Profile::Debug)?;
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

/// The libraries' own tests, under qemu-user.
pub fn emulated(machine: &Foreign) -> Result<()> {
    let (target, linker, qemu) = (
        machine.target,
        machine.gcc.require()?,
        machine.qemu.require()?,
    );
    let mut test = cargo(["test", "--target", target, "--no-fail-fast"]);
    if !cross::Target(target).is_installed()? {
        let source = cross::library_source(&format!("rustup target add {target}"))?;
        test.arg("-Zbuild-std")
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", source);
    }
    let variable = format!("CARGO_TARGET_{}", target.to_uppercase().replace('-', "_"));
    // Tests that start processes are left out: the kernel would have to know of the emulator.
    let packages = ["ht-core", "ht-host", "ht-mpi", "ht-scenarios"];
    test.args(suites::all_but(&packages, &[&["platform"]])?)
        .arg("--lib")
        .env("CARGO_TARGET_DIR", target_dir().join("emulated"))
        .env(format!("{variable}_LINKER"), linker)
        .env(format!("{variable}_RUNNER"), qemu)
        .env("QEMU_LD_PREFIX", machine.prefix)
        .run()
}
