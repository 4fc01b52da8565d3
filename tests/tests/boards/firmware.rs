//! Firmware that has none of the code in `boards`, built as docs/firmware.md says.

use ht_tests::build;

use crate::support::{Image, text, xtask};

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
