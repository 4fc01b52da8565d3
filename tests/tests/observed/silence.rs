//! Correct programs run to their end under `--check`. `cargo xtask test checked` tries all the rest.

use ht_tests::Job;

use crate::checked;

#[track_caller]
fn assert_silent(job: Job) {
    assert_eq!(checked(job).run().succeeded().stderr, "");
}

#[test]
fn the_examples() {
    for example in [
        "blur",
        "halo",
        "offload",
        "ring",
        "roll_call",
        "work_counter",
    ] {
        assert_silent(Job::example(example).ranks(3));
    }
    assert_silent(Job::c("../../ht-mpi/examples/c/roll_call").ranks(10));
}

#[test]
fn a_test_of_each_chapter() {
    for test in [
        "p2p",
        "requests",
        "threads",
        "sessions",
        "datatypes",
        "communicators",
        "collective_model",
        "collective_neighbors",
        "collective_lanes",
        "window_operations",
    ] {
        assert_silent(Job::c(test).ranks(3));
    }
}

#[test]
fn the_scenarios_that_boards_run() {
    assert_silent(
        Job::new(env!("CARGO_BIN_EXE_board_checks"))
            .arg("scenarios")
            .ranks(3),
    );
}
