//! The limits of `docs/limits.md`. Going past one costs neither memory nor time.

use ht_mpi::{ErrorClass, MAX_TAG};
use ht_tests::{Outcome, build};

use crate::user_types;

/// Each process gets 512 MiB of address space, and five seconds of a processor.
fn capped(command: &str) -> Outcome {
    user_types(&format!("ulimit -v 524288 -t 5; {command}"))
}

#[test]
fn too_many_ranks() {
    for ranks in ["-n 4097", "-n 4000000000", "-n 4096 touch ran : -n 1"] {
        let outcome = capped(&format!("htrun {ranks} touch ran || ! ls"));
        assert_eq!(outcome.failed_with(&["1 to 4096 ranks"]).stdout, "");
    }
}

#[test]
fn tags_sizes_and_nesting_in_c() {
    let program = build::c_program("limits");
    capped(&format!("htrun -n 2 '{}'", program.display())).succeeded();
}

#[test]
fn ranks_and_tags_in_rust() {
    if !ht_host::is_launched() {
        let test = std::env::current_exe().unwrap();
        let command = format!("htrun -n 1 '{}' ranks_and_tags_in_rust", test.display());
        return assert!(capped(&command).succeeded().stdout.contains("1 passed"));
    }
    for ranks in [4097, usize::MAX] {
        let error = ht_mpi::run_threads(ranks, |_| Ok(())).unwrap_err();
        assert!(error.to_string().contains("1 to 4096 ranks"), "{error}");
    }
    let mpi = ht_mpi::init().unwrap();
    let exchange = |tag| (mpi.world()).send_receive((0, tag, &1u8), (0, tag, &mut 0u8));
    assert_eq!(exchange(MAX_TAG).unwrap().tag(), 2_147_483_647);
    assert_eq!(exchange(MAX_TAG + 1).unwrap_err().class(), ErrorClass::Tag);
}
