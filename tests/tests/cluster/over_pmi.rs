//! What only a launcher with PMI's socket can show.

use crate::{assert_prints, launch};

#[test]
fn ranks_may_each_have_a_pid_namespace() {
    let outcome = launch(2, "joining", "unshare --pid --fork \"$P\"");
    assert_prints(outcome, &["rank 0 of 2", "rank 1 of 2"]);
}

#[test]
fn a_file_that_has_taken_the_sockets_number_is_left_alone() {
    let words = "bash -c 'eval \"exec $PMI_FD>file\"; \"$P\"; test -s file || echo empty'";
    let outcome = launch(2, "joining", words);
    assert!(outcome.stderr.contains("PMI_FD"), "{outcome}");
    assert_prints(outcome, &["empty", "empty"]);
}

#[test]
fn a_second_program_is_refused() {
    let outcome = launch(2, "joining", "sh -c '\"$P\" && \"$P\"'");
    outcome.failed_with(&["one MPI program for each rank"]);
}
