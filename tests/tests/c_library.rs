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

#[test]
fn a_fatal_error_names_the_call_and_the_cause() {
    for (mistake, phrases) in [
        ("rank", ["MPI_Send", "99", "MPI_ERR_RANK"]),
        (
            "unsupported",
            [
                "MPI_Close_port",
                "not implement",
                "MPI_ERR_UNSUPPORTED_OPERATION",
            ],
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
