//! `cargo xtask test-boards`, and the lints of the `boards` workspace.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::catalog::{BOARDS, Hardware, MPS2_AN521, MPS2_AN521_V6M, QEMU_RISCV64, RP2040};
use super::cross::Target;
use super::emulator::host_program;
use super::firmware::{build_dir, in_boards_workspace};
use super::new;
use crate::shell::Run;
pub use crate::test_host::Args;
use crate::tools::Tool;
use crate::workspace::{cargo, files_with_extension, root};

const RISCV_GCC: Tool = Tool {
    program: "riscv64-unknown-elf-gcc",
    install: "sudo apt-get install gcc-riscv64-unknown-elf",
};

pub fn run(args: &Args) -> Result<()> {
    for board in BOARDS {
        if let Hardware::Emulated(machine) = board.hardware {
            machine.qemu().require()?;
        }
        board.target.prepare()?;
        for image in board.core_images() {
            image.target.prepare()?;
        }
    }
    RISCV_GCC.require()?;
    super::c_firmware::CLANG.require()?;
    host_program("ht-log")?;
    host_program("rp2040-emulator")?;
    [
        in_boards_workspace(cargo(["test", "--package=ht-pins", "--test=wired"])),
        cargo(["test", "--package=ht-tests", "--test=boards"]),
    ]
    .iter_mut()
    .try_for_each(|tests| {
        tests
            .arg("--")
            .args(args.full.then_some("--include-ignored"))
            .args(&args.filters)
            .run()
    })
}

/// rustfmt and Clippy, on the code that the root workspace does not reach.
pub fn lint() -> Result<()> {
    in_boards_workspace(cargo(["fmt", "--check"])).run()?;
    Command::new("rustfmt")
        .args(["--check", "--edition=2024"])
        .args(files_with_extension(&root().join("tests/boards"), "rs")?)
        .arg(root().join("tests/bench/round_trip.rs"))
        .run()?;
    let deny = ["--", "-Dwarnings"];
    cargo(["clippy", "--package=ht-tests", "--test=boards"])
        .args(deny)
        .run()?;
    in_boards_workspace(cargo([
        "clippy",
        "--all-targets",
        "--package=ht-pins",
        "--package=ht-log",
        "--package=rp2040-emulator",
    ]))
    .args(deny)
    .run()?;

    let command = |target: Target, args: &[&str]| -> Result<_> {
        let mut clippy = in_boards_workspace(target.cargo("clippy")?);
        // The release profile shares its build scripts and macros with the images.
        clippy.arg("--release").args(args).args(deny);
        Ok(clippy)
    };
    let clippy = |target, args: &[&str]| command(target, args)?.run();
    let mut linted = Vec::new();
    for board in BOARDS {
        for image in board.core_images() {
            clippy(image.target, &["--package", &image.package(board)])?;
        }
        if board.core_images().is_empty() && !linted.contains(&board.package) {
            let image = ["--package=ht-app", "--features", board.package];
            clippy(board.target, &image)?;
            linted.push(board.package);
        }
    }
    for (board, app) in [
        (QEMU_RISCV64, "tests/boards/with_handler.rs"),
        (RP2040, "tests/boards/with_handler.rs"),
        (RP2040, "tests/bench/round_trip.rs"),
    ] {
        command(
            board.target,
            &["--package=ht-app", "--features", board.package],
        )?
        .env("HT_BUILD_APP", root().join(app))
        .run()?;
    }
    clippy(MPS2_AN521_V6M.target, &["--package=ht-footprint"])?;
    // As libraries, without the feature `image`.
    let libraries = ["--package=ht-pins", "--package=rp2040"];
    clippy(MPS2_AN521_V6M.target, &libraries)?;
    clippy(MPS2_AN521.target, &["--package=ht-embassy"])?;

    let project = build_dir().join("template");
    if project.exists() {
        fs::remove_dir_all(&project)?;
    }
    new::create(&project, &MPS2_AN521, None)?;
    let manifest = format!("--manifest-path={}/Cargo.toml", project.display());
    clippy(MPS2_AN521.target, &[&manifest])
}
