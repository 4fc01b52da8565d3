//! Jobs inside one emulated board.

use ht_tests::{build, capture};

use crate::support::{BUILD_PATIENCE, Image, PATIENCE, assert_ran_scenarios, built, text, xtask};

/// Runs the shared scenarios on `ranks` cores.
fn scenarios(board: &'static str, ranks: usize, words: &[&str]) {
    let count = ranks.to_string();
    let outcome = Image::checks(board).boot(&[&["-n", &count, "--", "scenarios"], words].concat());
    assert_ran_scenarios(&outcome.succeeded(), ranks);
}

#[test]
fn scenarios_on_qemu_riscv64() {
    scenarios("qemu-riscv64", 4, &[]);
}

#[test]
fn scenarios_on_qemu_riscv32() {
    scenarios("qemu-riscv32", 3, &["direct=0"]);
}

#[test]
fn scenarios_on_mps2_an521() {
    scenarios("mps2-an521", 2, &["direct=0"]);
}

#[test]
fn scenarios_on_mps2_an521_v6m() {
    scenarios("mps2-an521-v6m", 2, &[]);
}

#[test]
#[ignore = "long"]
fn scenarios_at_every_rank_count() {
    for ranks in 1..=8 {
        scenarios("qemu-riscv64", ranks, &["direct=0"]);
        scenarios("qemu-riscv32", ranks, &[]);
    }
}

#[test]
fn messages_of_64_kib_cross_a_region_of_4_kib() {
    for board in [
        "qemu-riscv64",
        "qemu-riscv32",
        "mps2-an521",
        "mps2-an521-v6m",
    ] {
        let outcome = Image::checks(board)
            .boot(&["-n", "2", "--", "large", "bytes=4096", "direct=0"])
            .succeeded();
        assert!(
            outcome.stdout.contains("[0] 65536 bytes came back"),
            "{outcome}"
        );
    }
}

#[test]
fn cores_of_a_chip_take_turns_at_a_window() {
    for board in ["qemu-riscv64", "mps2-an521-v6m"] {
        Image::checks(board)
            .boot(&["-n", "2", "--", "whole-puts"])
            .succeeded();
    }
}

#[test]
fn ring_boots_from_flash_and_logs_by_rank() {
    let mut flash = xtask([
        "flash",
        "--board",
        "qemu-riscv64",
        "--app",
        "ring",
        "--run",
        "-n",
        "8",
    ]);
    let outcome = capture(&mut flash, BUILD_PATIENCE).succeeded();
    for rank in 0..8 {
        let line = format!("[{rank}] rank {rank} of 8 passed the token 100 times");
        assert!(
            outcome.stdout.lines().any(|actual| actual == line),
            "{outcome}"
        );
    }
}

#[test]
fn a_failing_rank_gives_the_job_its_exit_code() {
    for board in ["qemu-riscv32", "mps2-an521"] {
        for (word, code, phrase) in [
            ("abort", 42, "[1] error: aborted with code 42"),
            ("panic", 101, "as it was told to"),
            ("error", 1, "destination = 99"),
        ] {
            let outcome = Image::checks(board)
                .boot(&["-n", "2", "--", word])
                .failed_with(&["[1] error: ", phrase]);
            assert_eq!(outcome.status.code(), Some(code), "{outcome}");
        }
    }
}

#[test]
fn a_region_that_is_too_small_is_explained() {
    Image::checks("qemu-riscv32")
        .boot(&["--", "large", "bytes=4096"])
        .failed_with(&["region"]);
}

#[test]
fn the_measured_footprints_work() {
    capture(&mut xtask(["size", "footprint"]), BUILD_PATIENCE).succeeded();
    for name in [
        "footprint-transport.elf",
        "footprint-p2p.elf",
        "footprint-mpi.elf",
    ] {
        Image::linked("mps2-an521-v6m", built("mps2-an521-v6m", name))
            .boot(&[])
            .succeeded();
    }
}

#[test]
fn a_platform_of_another_type_than_the_fixed_one_is_refused() {
    const TARGET: &str = "thumbv6m-none-eabi";
    let out = build::debug_dir().with_file_name("boards");
    build::succeed(
        xtask(["cross", TARGET, "build", "--release", "--bin=misfixed"])
            .args(["--manifest-path", "boards/footprint/Cargo.toml"])
            .args(["--target-dir", text(&out)]),
    );
    Image::linked("mps2-an521-v6m", out.join(TARGET).join("release/misfixed"))
        .boot(&[])
        .succeeded();
}

#[test]
fn mistakes_name_the_choices() {
    let listing = capture(&mut xtask(["flash", "--list"]), PATIENCE)
        .succeeded()
        .stdout;
    assert!(
        ["qemu-riscv32", "rp2350", "  ring\n", "  blur\n"]
            .iter()
            .all(|name| listing.contains(name)),
        "{listing}"
    );
    for (arguments, phrases) in [
        ("--board uno --app ring", ["`uno`", "qemu-riscv64"]),
        ("--board qemu-riscv64 --app rung", ["`rung`", "ring"]),
        (
            "--board qemu-riscv64 --app ring --uf2",
            ["qemu-riscv64", "--uf2"],
        ),
        (
            "--board mps2-an521 --app ring --run -n 3",
            ["1 to 2 ranks", "not 3"],
        ),
    ] {
        capture(xtask(["flash"]).args(arguments.split(' ')), PATIENCE).failed_with(&phrases);
    }
}
