//! Firmware that has none of the code in `boards`, built as docs/firmware.md says.

use std::process::Command;

use ht_tests::build;

use crate::support::{Image, Site, node, text, xtask};

#[test]
fn rust_firmware_with_its_own_start_up_and_executor() {
    const TARGET: &str = "riscv64imac-unknown-none-elf";
    let out = build::debug_dir().with_file_name("boards");
    build::succeed(
        xtask([
            "cross",
            TARGET,
            "build",
            "--release",
            "--target-dir",
            text(&out),
        ])
        .args(["--manifest-path", "tests/boards/own-firmware/Cargo.toml"]),
    );
    let image = Image::linked(
        "qemu-riscv64",
        out.join(TARGET).join("release/own-firmware"),
    );
    let outcome = image.boot(&["-n", "2"]).succeeded();
    assert!(outcome.stdout.contains("the answer is 42"), "{outcome}");
}

#[test]
fn c_firmware_exchanges_messages_with_a_rust_rank() {
    const TARGET: &str = "riscv32imc-unknown-none-elf";
    build::succeed(
        xtask([
            "cross",
            TARGET,
            "rustc",
            "--profile",
            "firmware",
            "--package",
            "ht-mpi-c",
        ])
        .args(["--no-default-features", "--crate-type", "staticlib"]),
    );
    let library = build::debug_dir()
        .with_file_name(TARGET)
        .join("firmware/libmpi_abi.a");
    let site = Site::new(0, 8192);
    let elf = site.directory.path().join("c-firmware.elf");
    build::succeed(
        Command::new("riscv64-unknown-elf-gcc")
            .current_dir(build::root().join("tests/boards/c-firmware"))
            .args([
                "-march=rv32imc_zicsr",
                "-mabi=ilp32",
                "-Os",
                "-ffreestanding",
                "-nostdlib",
            ])
            .args([
                "-Wall",
                "-Wextra",
                "-Werror",
                "-Wl,--gc-sections",
                "-T",
                "link.ld",
            ])
            .args(["-I", text(&build::c_include_dir()), "-o", text(&elf)])
            .args(["start.S", "board.c", "main.c", text(&library)]),
    );
    let tables = [
        node(&Image::checks("mps2-an521"), 1, &["with-c-firmware"]),
        node(&Image::linked("qemu-riscv32", elf), 1, &[]),
    ];
    let outcome = site.run(200, &tables).succeeded();
    assert!(
        outcome.stdout.contains("the C firmware is done"),
        "{outcome}"
    );
}
