//! The collectives, through the C library.

use std::time::Duration;

use ht_tests::{Job, c_test};

c_test!(collective_model, 1..=9);
c_test!(collective_neighbors, [1, 2, 3, 4, 9]);
c_test!(collective_lanes, [1, 2, 3, 8, 9]);
c_test!(collective_order, [1, 2, 3, 7, 8, 11]);
c_test!(crossed_collectives, [2, 3]);
c_test!(collective_errors, [1, 2, 3]);
c_test!(collective_after_mismatch, [2]);

const LONG: Duration = Duration::from_secs(900);

#[test]
fn a_wrong_length_in_a_post_is_an_error_that_leaves_the_slots_in_step() {
    Job::c("collective_lanes")
        .ranks(2)
        .arg("mistakes")
        .succeeds();
}

/// With 256 KiB there are slots but no stages; with none there are only messages.
#[test]
fn little_window_memory_changes_no_result() {
    for window_size in ["0", "256K"] {
        for program in ["collective_model", "collective_order", "collective_lanes"] {
            let job = Job::c(program).ranks(3);
            job.env("HT_WINDOW_SIZE", window_size).succeeds();
        }
    }
}

/// More than 64 ranks make a tree of slots with three levels.
#[test]
#[ignore = "long"]
fn many_ranks() {
    for ranks in [16, 17, 33, 70] {
        Job::optimised_c("collective_model")
            .ranks(ranks)
            .timeout(LONG)
            .succeeds();
        Job::optimised_c("collective_order")
            .ranks(ranks)
            .timeout(LONG)
            .succeeds();
    }
}

#[test]
#[ignore = "long"]
fn many_cases() {
    for ranks in 1..=9 {
        let job = Job::optimised_c("collective_model").ranks(ranks);
        job.arg("20000").timeout(LONG).succeeds();
    }
}

/// Needs a little over 6 GiB of memory.
#[test]
#[ignore = "long"]
fn large_counts() {
    for ranks in [2, 3] {
        Job::optimised_c("large_counts")
            .ranks(ranks)
            .timeout(LONG)
            .succeeds();
    }
}
