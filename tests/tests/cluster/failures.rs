//! A failure ends every rank, whether or not the launcher would see to that.

use crate::{hidden, launch};

#[test]
fn a_rank_that_fails_is_named_and_ends_the_others() {
    for (case, status, report) in [
        ("aborts 42", 42, "rank 1 aborted the job with code 42"),
        ("exits 0", 1, "without calling MPI_Finalize"),
        ("own_bug 1", 139, "rank 1 was killed by SIGSEGV"),
        ("is_killed 1", 1, "rank 1 ended in MPI_Recv"),
    ] {
        let outcome = launch(3, "crashes", &hidden(case)).succeeded();
        assert_eq!(outcome.stderr.matches("HT: rank 1").count(), 1, "{outcome}");
        assert!(outcome.stderr.contains(report), "{outcome}");
        for line in [0, 2].map(|rank| format!("rank {rank}: {status}\n")) {
            assert!(outcome.stdout.contains(&line), "{outcome}");
        }
    }
}

#[test]
fn a_failure_is_the_launchers_status() {
    launch(2, "crashes", "\"$P\" exits 0").failed_with(&["without calling MPI_Finalize"]);
}

#[test]
fn a_rank_that_has_spawned_and_leaves_early_ends_the_job() {
    let outcome = launch(2, "spawned", "\"$P\" 'parent leaves'");
    outcome.failed_with(&["rank 0 ended", "without calling MPI_Finalize"]);
}

#[test]
fn the_failure_of_a_spawned_rank_ends_the_job() {
    let outcome = launch(2, "spawned", "\"$P\" abort");
    outcome.failed_with(&["aborted the job with code 42", "connected to"]);
}

#[test]
fn a_rank_that_fails_after_finalize_leaves_the_others_alone() {
    let outcome = launch(3, "crashes", &hidden("fails_late 3")).succeeded();
    assert_eq!(outcome.stdout.matches("finished").count(), 2, "{outcome}");
    assert!(!outcome.stderr.contains("HT:"), "{outcome}");
}

#[test]
fn a_deadlock_is_reported() {
    let rows = ["HT: deadlock", "rank 2  MPI_Recv  from rank 1, tag 42"];
    launch(3, "hangs", "\"$P\" cycle").failed_with(&rows);
    launch(2, "hangs", "\"$P\" finalized").failed_with(&["has called MPI_Finalize"]);
}

#[test]
fn a_slow_rank_is_no_deadlock() {
    launch(2, "hangs", "\"$P\" sleeps correct").succeeded();
}

#[test]
fn a_setting_that_differs_is_named() {
    let words = "sh -c 'HT_EAGER_LIMIT=$((1024 + $RANK)) exec \"$P\"'";
    launch(2, "joining", words).failed_with(&["eager_limit is 1025 on rank 1"]);
}

#[test]
fn a_rank_that_never_comes_is_not_awaited_for_ever() {
    let words = "sh -c '[ $RANK = 0 ] || exec sleep 4; HT_START_TIMEOUT=1 exec \"$P\"'";
    launch(2, "joining", words).failed_with(&["not all ranks have called MPI_Init after 1 s"]);
}
