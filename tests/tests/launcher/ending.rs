//! However a job ends, its status is true and nothing is left of it.

use rustix::process::Signal;

use crate::running::Running;
use crate::{assert_fails, shell, user_types};

/// Ranks that ignore polite signals, with a child and with a daemon in a session of its own.
fn stubborn() -> Running {
    let script = "trap '' INT TERM HUP; (setsid sleep 1000 &); sleep 1000 & echo up; wait";
    let job = Running::start(&["-n", "3", "sh", "-c", script]);
    job.wait_for("up", 3);
    job
}

#[test]
fn ctrl_c_leaves_nothing() {
    let mut job = stubborn();
    job.signal_group(Signal::INT);
    assert_eq!(job.finish().code(), Some(130));
}

#[test]
fn ranks_that_ctrl_c_kills_are_not_blamed() {
    let mut job = Running::start(&["-n", "3", "sh", "-c", "echo up; exec sleep 1000"]);
    job.wait_for("up", 3);
    job.signal_group(Signal::INT);
    assert_eq!(job.finish().code(), Some(130));
    assert!(
        job.log().contains("ended by SIGINT") && !job.log().contains("killed"),
        "{}",
        job.log()
    );
}

#[test]
fn sigkill_to_either_of_the_launchers_processes_leaves_nothing() {
    for target in [Running::launcher, Running::supervisor] {
        let mut job = stubborn();
        job.signal(target(&job), Signal::KILL);
        assert!(!job.finish().success());
    }
}

#[test]
fn sigterm_and_sigusr2_are_passed_on() {
    let script =
        "trap 'echo noted' USR2; trap 'echo saved; exit' TERM; sleep 1000 & echo up; wait; wait";
    let mut job = Running::start(&["-n", "2", "sh", "-c", script]);
    job.wait_for("up", 2);
    job.signal(job.launcher(), Signal::USR2);
    job.wait_for("noted", 2);
    job.signal(job.launcher(), Signal::TERM);
    assert_eq!(job.finish().code(), Some(143));
    assert_eq!(job.log().matches("saved").count(), 2, "{}", job.log());
}

#[test]
fn a_job_that_succeeds_leaves_no_daemon() {
    assert!(
        Running::start(&["-n", "2", "sh", "-c", "setsid sleep 1000 &"])
            .finish()
            .success()
    );
}

#[test]
fn the_first_failure_gives_the_status() {
    let script =
        |action: &str| format!("test $HT_RANK = 2 && {action}; trap 'exit 9' TERM; sleep 1000");
    assert_fails(
        shell(4, &script("exit 7")).run(),
        7,
        &["rank 2 (sh, pid ", "exited with code 7"],
    );
    assert_fails(
        shell(4, &script("kill -KILL $$")).run(),
        137,
        &["rank 2 ", "killed by SIGKILL"],
    );
}

#[test]
fn the_status_is_true_when_sigchld_was_ignored() {
    assert_fails(
        user_types("trap '' CHLD; exec htrun -n 2 sh -c 'exit 5'"),
        5,
        &["code 5"],
    );
}

#[test]
fn the_timeout_ends_a_job_and_only_one_that_is_late() {
    let late = shell(2, "trap '' TERM; sleep 1000").launcher_args(["--timeout", "0.2"]);
    assert_fails(
        late.run(),
        124,
        &["timeout", "rank 1  has not called MPI_Init"],
    );
    shell(2, "true")
        .launcher_args(["--timeout", "1h"])
        .run()
        .succeeded();
}
