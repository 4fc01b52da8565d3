//! C firmware, built as docs/c-firmware.md says.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use ht_tests::{Outcome, build, capture};
use tempfile::TempDir;

use crate::support::{BUILD_PATIENCE, Image, Site, built, host, node, text, xtask};

const RISCV: &str = "riscv32imc-unknown-none-elf";
const AN521: &str = "mps2-an521-v6m";

fn library(target: &str, file: &str) -> PathBuf {
    (build::debug_dir().with_file_name(target).join("firmware")).join(file)
}

/// Links a program of `tests/boards/c-firmware` with GCC, and a library that has no build settings.
fn with_gcc(site: &Site, source: &str, cargo: &[&str], file: &str) -> Image {
    build::succeed(
        xtask(["cross", RISCV, "rustc", "--profile", "firmware"])
            .args(cargo)
            .args(["--crate-type", "staticlib"]),
    );
    let elf = site.directory.path().join(source).with_extension("elf");
    build::succeed(
        Command::new("riscv64-unknown-elf-gcc")
            .current_dir(build::root().join("tests/boards/c-firmware"))
            .args(["-march=rv32imc_zicsr", "-mabi=ilp32", "-Os"])
            .args(["-ffreestanding", "-nostdlib", "-Wall", "-Wextra", "-Werror"])
            .args(["-Wl,--gc-sections", "-T", "link.ld", "-o", text(&elf)])
            .args(["start.S", "board.c", source, text(&library(RISCV, file))])
            .arg("-I")
            .arg(match file {
                "libht.a" => build::root().join("ht-core/c/include"),
                _ => build::c_include_dir(),
            }),
    );
    Image::linked("qemu-riscv32", elf)
}

#[test]
fn mpi_exchanges_messages_with_a_rust_rank() {
    let site = Site::new(0, 8192);
    let cargo = ["--package=ht-mpi-c", "--no-default-features"];
    let image = with_gcc(&site, "mpi.c", &cargo, "libmpi_abi.a");
    let tables = [
        node(&Image::checks("mps2-an521"), 1, &["with-c-firmware"]),
        node(&image, 1, &[]),
    ];
    let outcome = site.run(200, &tables).succeeded();
    assert!(outcome.stdout.contains("C firmware is done"), "{outcome}");
}

#[test]
fn the_transport_exchanges_frames_with_a_rust_transport() {
    let site = Site::new(0, 8192);
    let cargo = ["--package=ht-c", "--features=special-memory"];
    let image = with_gcc(&site, "transport.c", &cargo, "libht.a");
    let peer = Path::new(env!("CARGO_BIN_EXE_transport_peer"));
    let tables = [host(peer, &[]), node(&image, 1, &[])];
    let outcome = site.run(200, &tables).succeeded();
    assert!(outcome.stdout.contains("C transport is done"), "{outcome}");
}

/// Builds the measured images, and with them the libraries for thumbv6m.
fn measure() {
    static DONE: Once = Once::new();
    DONE.call_once(|| drop(capture(&mut xtask(["size", "of c-"]), BUILD_PATIENCE).succeeded()));
}

/// Links `sources` for both cores of the mps2-an521, and boots them.
fn on_two_cores(name: &str, file: &str, sources: &[&str]) -> Outcome {
    measure();
    let directory = TempDir::new().unwrap();
    let out = directory.path().join(name);
    build::succeed(
        Command::new(build::root().join("boards/footprint/c/an521/link.sh"))
            .current_dir(build::root())
            .args([&out, &library("thumbv6m-none-eabi", file)])
            .args(sources),
    );
    Image::linked(AN521, out.with_extension("elf")).boot(&[])
}

#[test]
fn the_measured_images_work() {
    measure();
    for name in ["transport", "p2p", "collectives"] {
        let elf = built(AN521, &format!("footprint-c-{name}.elf"));
        Image::linked(AN521, elf).boot(&[]).succeeded();
    }
}

#[test]
fn tasks_block_on_their_own_receives() {
    let sources = [
        "tests/boards/c-tasks/main.c",
        "tests/boards/c-tasks/scheduler.c",
    ];
    let outcome = on_two_cores("c-tasks", "libht.a", &sources).succeeded();
    assert!(outcome.to_string().contains("five tasks"), "{outcome}");
}

#[test]
fn what_is_linked_on_use_works() {
    on_two_cores("c-on-use", "libmpi_abi.a", &["tests/boards/c-mpi/on_use.c"]).succeeded();
}

#[test]
fn a_fatal_error_names_its_call_and_cause() {
    let template = fs::read_to_string(build::root().join("tests/boards/c-mpi/fatal.c.in")).unwrap();
    let send = |rest| format!("START; MPI_Send(storage, 1, {rest}, 0, MPI_COMM_WORLD)");
    for (mistake, message) in [
        (send("MPI_UINT32_T, -1057"), "MPI_Send: dest = -1057"),
        (
            send("MPI_INT, 1"),
            "not in HT_BUILD_DATATYPES: handle = 521",
        ),
        ("START; START".into(), "HT_Set_platform: called twice"),
        (
            "platform.flags = HT_ALIGNED_ONLY; START".into(),
            "HT_Set_platform: HT_ERR code = 12",
        ),
        (
            "platform.region_size *= 2; START".into(),
            "HT_Set_platform: HT_ERR code = 16",
        ),
        (
            "START; MPI_Finalize(); MPI_Barrier(MPI_COMM_WORLD)".into(),
            "MPI_Barrier: MPI_Finalize has been called",
        ),
        (
            "platform.storage_size = 64; START".into(),
            "MPI_Init: cause 0",
        ),
        (
            "platform.storage_size = 64; MPI_Error_string(0, (char *)storage, &(int){0}); START"
                .into(),
            "MPI_Init: storage is full",
        ),
    ] {
        let source = tempfile::NamedTempFile::with_suffix(".c").unwrap();
        fs::write(&source, template.replace("@MISTAKE@", &mistake)).unwrap();
        on_two_cores("c-fatal", "libmpi_abi.a", &[text(source.path())]).failed_with(&[message]);
    }
}
