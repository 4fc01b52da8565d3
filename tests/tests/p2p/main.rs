//! Point-to-point communication between processes.

mod blur;
mod reset;

use std::time::Duration;

use ht_tests::Job;

const CHECKS: &str = env!("CARGO_BIN_EXE_p2p-checks");

fn check(name: &str) -> Job {
    Job::new(CHECKS)
        .arg(name)
        .ranks(2)
        .timeout(Duration::from_secs(300))
}

fn check_with_flag(name: &str) {
    let directory = tempfile::tempdir().unwrap();
    check(name).arg(directory.path().join("flag")).succeeds();
}

#[test]
fn shared_scenarios() {
    for ranks in [1, 2, 3, 7] {
        Job::new(env!("CARGO_BIN_EXE_board_checks"))
            .arg("scenarios")
            .ranks(ranks)
            .succeeds();
    }
}

#[test]
fn ten_million_sends_to_a_slow_receiver_use_bounded_memory() {
    check("slow_receiver").succeeds();
}

#[test]
fn two_hundred_thousand_outstanding_sends_arrive_in_order() {
    check("outstanding").succeeds();
}

#[test]
fn two_ranks_that_flood_each_other_both_finish() {
    check("head_on").succeeds();
}

#[test]
fn the_first_probe_sees_an_old_message() {
    check_with_flag("old_message");
}

#[test]
fn a_cancelled_send_ends_without_the_receiver() {
    check_with_flag("lonely_cancel");
}

#[test]
fn exactly_one_of_cancel_and_match_wins() {
    check("cancel_races_match").succeeds();
}

#[test]
fn every_size_arrives_under_any_settings() {
    for settings in [
        "",
        "eager_limit=0 rndv_eager_limit=0 min_rdma_pipeline_size=1",
        "eager_limit=1M eager_budget=4M max_send_size=1000 ring_slots=2",
        "rdma_pipeline_send_length=50000 rndv_eager_limit=16K",
        "free_list_num=0 free_list_inc=1 free_list_max=1",
        "free_list_num=0 free_list_max=0 eager_budget=0",
    ] {
        let arguments = settings
            .split_whitespace()
            .flat_map(|setting| ["--set", setting]);
        check("sizes").ranks(3).launcher_args(arguments).succeeds();
    }
}

#[test]
#[ignore = "long"]
fn a_message_above_4_gib_arrives() {
    check("above_4_gib").succeeds();
}

#[test]
fn a_program_starts_its_own_processes() {
    let outcome = ht_tests::capture(
        std::process::Command::new(CHECKS).arg("own_processes"),
        Duration::from_secs(60),
    );
    let mut lines: Vec<&str> = outcome.stdout.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["rank 0 of 3", "rank 1 of 3", "rank 2 of 3"]);
}
