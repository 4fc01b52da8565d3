//! Spawning, and connecting jobs.

mod in_rust;
mod merged;
mod ports;
mod supervision;

use ht_tests::{Job, c_test};

c_test!(spawn, [1, 3]);

#[test]
fn a_program_without_a_launcher_spawns() {
    Job::c("spawn").without_launcher().succeeds();
}
