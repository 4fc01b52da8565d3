//! The tests of correct programs again, under `--check`. Any finding ends its job, and fails its test.

use anyhow::Result;

use super::suites::{self, WITH_FAULTS, WITHOUT_JOBS};
use crate::shell::Run;
use crate::workspace::cargo;

/// Its operations end half way on purpose.
const GIVEN_UP: &[&str] = &["given_up"];

const SKIPPED: [&str; 14] = [
    // Their ranks disagree on purpose.
    "collective_after_mismatch",
    "collective_errors",
    "a_wrong_length_in_a_post",
    "crossed_collectives",
    // Its accesses conflict on purpose.
    "conflicting_accesses_only_mix_their_bytes",
    // A mixed job, for which `htrun` refuses `--check`.
    "an_exchange_that_finds_a_reset",
    // They leave a window behind on purpose.
    "a_late_rank_leaves_alone",
    "a_device_that_has_left",
    // They leave a request behind on purpose.
    "finalizing_waits_for_a_peer_that_has_the_buffer",
    "a_collective_that_is_forgotten",
    // They need a send to be buffered, so that it outlasts its link.
    "ports::ports",
    "two_jobs_connect_again_and_again",
    // These test ways of moving a message that a checked one does not take.
    "ten_million_sends_to_a_slow_receiver",
    "a_send_given_up_after_its_match",
];

pub fn run() -> Result<()> {
    let left_out = [WITHOUT_JOBS, WITH_FAULTS, GIVEN_UP];
    cargo(["test"])
        .args(suites::all_but(&["ht-tests", "ht-scenarios"], &left_out)?)
        .args(["--no-fail-fast", "--"])
        .args(SKIPPED.map(|test| format!("--skip={test}")))
        .env("HT_CHECK", "on")
        .run()
}
