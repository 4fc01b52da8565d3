//! The same checks watch the safe API.

use ht_tests::Job;

use crate::assert_finds;

fn case(name: &str) -> Job {
    Job::new(env!("CARGO_BIN_EXE_rust-mistakes")).arg(name)
}

#[test]
fn types() {
    assert_finds(
        case("types"),
        &[
            "rank 1: check: the types of MPI_Recv do not match the message from rank 0, tag 5, MPI_COMM_WORLD",
            "rank 0 MPI_Send sends 2 MPI_FLOAT",
            "rank 1 MPI_Recv receives 2 MPI_UINT32_T",
        ],
    );
}

#[test]
fn operation() {
    assert_finds(
        case("operation"),
        &[
            "rank 1: check: the ranks disagree on the operation in a collective on MPI_COMM_WORLD",
            "rank 0 MPI_Allreduce MPI_SUM",
            "rank 1 MPI_Allreduce MPI_MAX",
        ],
    );
}

#[test]
fn conflict() {
    assert_finds(
        case("conflict"),
        &[
            "rank 1: check: two accesses in one epoch conflict at byte 4 of rank 0's window",
            "rank 1 MPI_Get reads it",
            "rank 1 MPI_Put writes it",
            "call `flush` between them",
        ],
    );
}
