//! Jobs that a cluster's launcher starts. `cargo xtask test cluster slurm` runs these tests once for
//! each launcher, whose command is in `HT_TEST_LAUNCHER`.

mod failures;
mod machines;
mod network;
mod other_jobs;
mod over_pmi;

use std::process::{Command, Stdio};
use std::time::Duration;

use ht_tests::{Outcome, build, capture};

/// Runs `words` of a shell as so many ranks. In them `$P` is `tests/c/PROGRAM.c`, and `$RANK` is an
/// expression for the rank.
#[track_caller]
fn launch(ranks: usize, program: &str, words: &str) -> Outcome {
    shell(
        program,
        &format!("{} -n {ranks} {words}", env("HT_TEST_LAUNCHER")),
    )
}

/// The same, as two ranks on the machine `one`, and one each on `two` and `three`.
#[track_caller]
fn spread(program: &str, words: &str) -> Outcome {
    launch(4, program, &format!("{} {words}", env("HT_TEST_SPREAD")))
}

/// Hides from the launcher how the program has ended, so that only HT can end the job.
fn hidden(arguments: &str) -> String {
    format!("sh -c '\"$P\" {arguments}; echo \"rank $RANK: $?\"'")
}

#[track_caller]
fn shell(program: &str, script: &str) -> Outcome {
    let directory = tempfile::tempdir().unwrap();
    let mut command = Command::new("sh");
    command
        .args(["-c", &script.replace("$RANK", "${PMI_RANK:-$PMIX_RANK}")])
        .env("P", build::c_program(program))
        .env("HTRUN", build::htrun())
        .env("CLUSTER", build::root().join("tests/cluster"))
        .current_dir(&directory)
        .stdin(Stdio::null());
    capture(&mut command, Duration::from_secs(120))
}

fn env(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name}: run `cargo xtask test cluster`"))
}

#[track_caller]
fn assert_prints(outcome: Outcome, expected: &[&str]) {
    let outcome = outcome.succeeded();
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, expected, "{outcome}");
}

#[test]
fn the_ranks_make_one_job() {
    assert_prints(launch(1, "joining", "\"$P\""), &["rank 0 of 1"]);
    let ranks = ["rank 0 of 3", "rank 1 of 3", "rank 2 of 3"];
    assert_prints(launch(3, "joining", "\"$P\""), &ranks);
    assert_prints(launch(3, "joining", "sh -c '\"$P\"; true'"), &ranks);
}

#[test]
fn messages_windows_and_sessions_work() {
    for (ranks, program) in [(2, "p2p"), (3, "window_memory"), (3, "sessions")] {
        launch(ranks, program, "\"$P\"").succeeded();
    }
}

#[test]
fn the_job_spawns() {
    launch(3, "spawn", "\"$P\"").succeeded();
}

#[test]
fn a_rust_program_joins() {
    let words = format!("'{}'", build::example("ring").display());
    let outcome = launch(3, "joining", &words).succeeded();
    let alone = ht_tests::Job::example("ring").ranks(3).run().succeeded();
    let mut expected: Vec<_> = alone.stdout.lines().collect();
    expected.sort_unstable();
    assert_prints(outcome, &expected);
}

#[test]
fn the_child_of_a_rank_is_a_job_of_one() {
    let lines = [
        "after 0 of 2",
        "after 1 of 2",
        "child 0 of 1",
        "child 0 of 1",
    ];
    assert_prints(launch(2, "joining", "\"$P\" after"), &lines);
}

#[test]
fn htrun_runs_inside_a_rank() {
    let outcome = launch(1, "joining", "\"$HTRUN\" -n 2 \"$P\"");
    assert_prints(outcome, &["rank 0 of 2", "rank 1 of 2"]);
}
