//! What becomes of spawned ranks, under `htrun` and under a program that has no launcher.

use std::time::Duration;

use ht_tests::{Job, Outcome};

fn both_ways(mode: &str) -> [Job; 2] {
    let job = Job::c("spawned").arg(mode);
    [job.clone(), job.without_launcher()]
}

#[track_caller]
fn assert_fails(outcome: Outcome, status: i32, phrases: &[&str]) {
    assert_eq!(outcome.status.code(), Some(status), "{outcome}");
    outcome.failed_with(phrases);
}

#[test]
fn the_failure_of_a_child_is_reported_and_ends_its_parent() {
    for (mode, status, what) in [
        ("crash", 139, "was killed by SIGSEGV"),
        ("abort", 42, "aborted the job with code 42"),
        ("leave", 1, "without calling MPI_Finalize"),
    ] {
        for job in both_ways(mode) {
            assert_fails(
                job.run(),
                status,
                &["rank 1 of job 1 (", what, "connected to"],
            );
        }
    }
}

#[test]
fn a_deadlock_across_jobs_is_reported() {
    let lines = [
        "deadlock",
        "rank 0  MPI_Recv  from rank 1 of job 1, tag 42",
        "\njob 1 (",
        "rank 1  MPI_Recv  from rank 0 of job 0, tag 0, MPI_COMM_PARENT",
    ];
    for job in both_ways("deadlock") {
        assert_fails(job.run(), 1, &lines);
    }
}

#[test]
fn the_checks_cover_messages_between_jobs() {
    for job in both_ways("types") {
        let phrases = [
            "rank 1 of job 1: check: the types",
            "rank 0 of job 0  MPI_Send",
        ];
        assert_fails(job.env("HT_CHECK", "on").run(), 1, &phrases);
    }
}

#[test]
fn a_child_that_has_disconnected_fails_alone() {
    let [launched, alone] = both_ways("late crash").map(|job| job.run());
    for outcome in [&launched, &alone] {
        assert!(outcome.stdout.contains("the parent is done"), "{outcome}");
        assert!(outcome.stderr.contains("rank 1 of job 1 ("), "{outcome}");
    }
    assert_fails(launched, 137, &["job 1, which was spawned, has failed"]);
    alone.succeeded();
    assert_fails(Job::c("spawned").arg("status").run(), 7, &["of job 1"]);
}

#[test]
fn children_outlive_their_parent_and_are_heard() {
    let [launched, alone] = both_ways("outlive");
    let tagged = launched.launcher_args(["--tag-output", "--stats", "--trace", "trace.json"]);
    assert!(tagged.succeeds().stdout.contains("[1,1] child 1 is done\n"));
    assert!(alone.succeeds().stdout.contains("child 1 is done\n"));
}

#[test]
fn no_child_is_left_when_the_parent_is_killed() {
    let mark = format!("left-{}", std::process::id());
    // The shell keeps the harness from killing the process group before the look.
    let script = format!(
        "\"$0\" 'parent crash' {mark}; \
         for try in $(seq 100); do \
           grep -qsa 'crash.{mark}' $(ls /proc/[0-9]*/cmdline | grep -v \"^/proc/$$/\") || exit 0; sleep 0.1; \
         done; exit 1"
    );
    let program = ht_tests::build::c_program("spawned");
    let alone = Job::new("sh")
        .arg("-c")
        .arg(script.replace("crash.", "crash[^ ]"))
        .arg(program);
    alone.without_launcher().run().succeeded();
    assert_fails(
        Job::c("spawned").arg("parent crash").run(),
        137,
        &["SIGKILL"],
    );
}

fn kill_at(delays: impl Iterator<Item = u32>) {
    for (round, delay) in delays.enumerate() {
        let [launched, alone] = both_ways("killed");
        let job = if round / 2 % 2 == 0 { launched } else { alone };
        let outcome = job
            .arg((round % 2).to_string())
            .arg(delay.to_string())
            .run();
        match outcome.status.success() {
            true => assert!(outcome.stdout.contains("the spawn has failed"), "{outcome}"),
            false => assert_fails(outcome, 142, &["SIGALRM"]),
        }
    }
}

#[test]
fn a_child_that_is_killed_at_some_moments_never_hangs_its_parent() {
    kill_at((0..16).map(|round| 1 + 40 * round * round));
}

#[test]
#[ignore = "long"]
fn a_child_that_is_killed_at_any_moment_never_hangs_its_parent() {
    kill_at((0..400).map(|round| 1 + round * round / 8));
}

fn cycle(times: usize) {
    for job in both_ways("cycles") {
        // What a thread's cache holds would count as in use.
        let job = job.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
        let job = job.ranks(1).arg(times.to_string());
        job.timeout(Duration::from_secs(600)).run().succeeded();
    }
}

#[test]
fn a_hundred_spawns_leak_nothing() {
    cycle(100);
}

#[test]
#[ignore = "long"]
fn a_thousand_spawns_leak_nothing() {
    cycle(1000);
}
