//! The boards as libraries, in firmware that handles the doorbell's interrupt.

use ht_tests::{Outcome, build};

use crate::support::{Image, built, text, xtask};

const APP: &str = "tests/boards/with_handler.rs";

#[test]
fn embassy_tasks_sleep_until_the_doorbell_wakes_them() {
    const TARGET: &str = "thumbv8m.main-none-eabi";
    let out = build::debug_dir().with_file_name("boards");
    build::succeed(
        xtask(["cross", TARGET, "build", "--release"])
            .args(["--manifest-path", "boards/embassy/Cargo.toml"])
            .args(["--target-dir", text(&out)]),
    );
    // A tick wakes no task that awaits a message, so without the doorbell this would not end.
    let outcome = Image::linked("mps2-an521", out.join(TARGET).join("release/ht-embassy"))
        .boot(&[])
        .succeeded();

    for (tag, length) in [(0, 1), (1, 20), (2, 1000)] {
        let numbers = || (0..10_u64).flat_map(|round| round + tag..round + tag + length);
        let sums: [u64; 2] = [numbers().map(|it| it * it).sum(), numbers().sum()];
        for (core, sum) in sums.into_iter().enumerate() {
            let start = format!("[{core}] task {tag} received a sum of {sum} in ");
            let polls = outcome.stdout.lines().find_map(|line| {
                let count = line.strip_prefix(&start)?.strip_suffix(" polls")?;
                count.parse::<u32>().ok()
            });
            // An executor that polled would do so thousands of times while core 0 lets 0.3 s pass.
            assert!(polls.is_some_and(|polls| polls < 500), "{outcome}");
        }
    }
}

#[test]
fn a_handler_wakes_blocking_calls_and_futures_on_risc_v() {
    let outcome = Image::of("qemu-riscv32", APP).boot(&["-n", "2"]);
    assert_handler_ran(&outcome.succeeded());
}

#[test]
fn a_handler_wakes_blocking_calls_and_futures_on_the_rp2040() {
    build::succeed(&mut xtask([
        "flash", "--board", "rp2040", "--app", APP, "--uf2",
    ]));
    let image = Image::linked("rp2040", built("rp2040", "with_handler.elf"));
    assert_handler_ran(&image.boot(&["--emulate"]).succeeded());
}

#[track_caller]
fn assert_handler_ran(outcome: &Outcome) {
    for phrase in ["this core has already joined", "the handler woke it"] {
        assert_eq!(outcome.stdout.matches(phrase).count(), 2, "{outcome}");
    }
}
