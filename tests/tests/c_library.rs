//! The C library's own chapters: point-to-point, requests, handles, errors, sessions, threads.

use std::collections::BTreeSet;
use std::process::Command;

use ht_tests::{Job, build, c_test};

c_test!(p2p, [1, 2, 3]);
c_test!(short_ways, [2, 3]);
c_test!(requests, [1, 2, 3]);
c_test!(bad_arguments, [2]);
c_test!(environment, [1, 2]);
c_test!(sessions, [1, 3]);
c_test!(threads, [1, 2]);
c_test!(older_sources, [2]);
c_test!(freed_handles, [1, 2, 3]);
c_test!(error_handlers, [1]);
c_test!(hints, [2]);

#[test]
fn the_tool_interface() {
    let job = Job::c("tool").env("HT_EAGER_LIMIT", "5000");
    job.clone().ranks(3).succeeds();
    job.clone().arg("threads").run().succeeded();
    job.ranks(1).launcher_args(["--stats"]).run().succeeded();
}

#[test]
fn sessions_start_before_init_and_after_finalize() {
    for ranks in [1, 3] {
        Job::c("sessions").arg("world").ranks(ranks).succeeds();
    }
}

#[test]
fn the_end_of_a_scope_completes_freed_requests() {
    for end in [
        "MPI_Finalize",
        "MPI_Finalize beside a session",
        "MPI_Session_finalize",
        "MPI_Comm_disconnect",
    ] {
        for late_rank in ["0", "1"] {
            let job = Job::c("freed_requests").arg(end).arg(late_rank).ranks(3);
            job.succeeds();
            job.launcher_args(["--stats"]).run().succeeded();
        }
    }
}

#[test]
fn a_fatal_error_names_the_call_and_the_cause() {
    for (mistake, phrases) in [
        ("rank", ["MPI_Send", "99", "MPI_ERR_RANK"]),
        ("port", ["MPI_Close_port", "no open port", "MPI_ERR_PORT"]),
        (
            "added",
            [
                "MPI_Comm_call_errhandler",
                "the tape has snapped",
                "MPI_ERR_IO",
            ],
        ),
        (
            "freed",
            ["MPI_Request_free", "too long", "MPI_ERR_TRUNCATE"],
        ),
        (
            "early",
            ["MPI_Barrier", "MPI_Init has not", "MPI_ERR_OTHER"],
        ),
        (
            "late",
            ["MPI_Comm_size", "MPI_Finalize has", "MPI_ERR_OTHER"],
        ),
    ] {
        Job::c("fatal").arg(mistake).fails_with(&phrases);
    }
}

#[test]
fn the_code_of_an_abort_is_the_status_of_the_job() {
    let outcome = Job::c("fatal").arg("abort").fails_with(&["rank 1"]);
    assert_eq!(outcome.status.code(), Some(42));
}

#[test]
fn the_library_exports_the_whole_abi_and_nothing_else() {
    let listing = Command::new("nm")
        .args(["--dynamic", "--defined-only", "--format=just-symbols"])
        .arg(build::c_library_dir().join("libmpi_abi.so"))
        .output()
        .expect("nm comes with the C compiler");
    let listing = String::from_utf8_lossy(&listing.stdout);
    let exported: BTreeSet<_> = listing.lines().map(str::to_owned).collect();
    let names = ht_mpi_api::api().functions.iter().map(|f| &f.name);
    let expected: BTreeSet<_> = names.flat_map(|n| [n.clone(), format!("P{n}")]).collect();
    assert_eq!(expected.len(), 2 * 664);
    let unshared: Vec<_> = exported.symmetric_difference(&expected).collect();
    assert!(unshared.is_empty(), "{unshared:?}");
}
