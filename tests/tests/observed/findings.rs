//! Each mistake in `tests/c/mistakes.c` is reported, and its correct twin is not.

use ht_tests::{Job, build};

use crate::{assert_finds, checked, rows};

macro_rules! findings {
    ($($case:ident $(on $ranks:literal)?: $expected:expr;)*) => {$(
        #[test]
        fn $case() {
            assert_finds(Job::c("mistakes")$(.ranks($ranks))?.arg(stringify!($case)), &$expected);
        }
    )*};
}

findings! {
    types: [
        "rank 1: check: the types of MPI_Recv do not match the message from rank 0, tag 5, MPI_COMM_WORLD",
        "rank 0 MPI_Send sends 4 MPI_INT",
        "rank 1 MPI_Recv receives 8 MPI_FLOAT",
    ];
    struct_types: [
        "rank 1: check: the types of MPI_Start do not match the message from rank 0, tag 5, MPI_COMM_WORLD",
        "rank 0 MPI_Start sends 3 of {1 MPI_INT, 1 MPI_FLOAT}",
        "rank 1 MPI_Start receives 4 of {1 MPI_FLOAT, 1 MPI_INT}",
    ];
    buffered_types: [
        "rank 1: check: the types of MPI_Mrecv do not match the message from rank 0, tag 5, MPI_COMM_WORLD",
        "rank 0 MPI_Bsend sends 2 MPI_INT",
        "rank 1 MPI_Mrecv receives 2 MPI_DOUBLE",
    ];
    collective_call: [
        "rank 1: check: the ranks disagree on the call in a collective on MPI_COMM_WORLD",
        "rank 0 MPI_Bcast",
        "rank 1 MPI_Barrier",
    ];
    collective_form: [
        "rank 1: check: the ranks disagree on the call in a collective on MPI_COMM_WORLD",
        "rank 0 MPI_Ibarrier nonblocking",
        "rank 1 MPI_Barrier",
    ];
    collective_constructor: [
        "rank 1: check: the ranks disagree on the call in a collective on MPI_COMM_WORLD",
        "rank 0 MPI_Comm_dup",
        "rank 1 MPI_Bcast",
    ];
    collective_root: [
        "rank 1: check: the ranks disagree on the root in a collective on MPI_COMM_WORLD",
        "rank 0 MPI_Bcast the root is rank 0",
        "rank 1 MPI_Bcast the root is rank 1",
    ];
    collective_count: [
        "rank 1: check: the ranks disagree on count or type in a collective on MPI_COMM_WORLD",
        "rank 0 MPI_Allreduce 2 MPI_INT",
        "rank 1 MPI_Allreduce 3 MPI_INT",
    ];
    collective_operation: [
        "rank 1: check: the ranks disagree on the operation in a collective on solver?[2J",
        "rank 0 MPI_Ireduce MPI_SUM",
        "rank 1 MPI_Ireduce MPI_MAX",
    ];
    collective_block: [
        "rank 0: check: the ranks disagree on count or type in a collective on MPI_COMM_WORLD",
        "rank 1 MPI_Gatherv sends 2 MPI_INT to rank 0",
        "rank 0 MPI_Gatherv receives 3 MPI_INT from rank 1",
    ];
    collective_parts: [
        "rank 1: check: the ranks disagree on recvcounts in a collective on MPI_COMM_WORLD",
        "rank 0 MPI_Reduce_scatter",
        "rank 1 MPI_Reduce_scatter",
    ];
    neighbor_types: [
        "rank 0: check: the ranks disagree on count or type in a collective on communicator ADDRESS",
        "rank 1 MPI_Neighbor_allgather sends 1 MPI_FLOAT to rank 0",
        "rank 0 MPI_Neighbor_allgather receives 1 MPI_INT from rank 1",
    ];
    head_to_head: [
        "htrun: deadlock: no rank can go on",
        "rank 0 MPI_Send to rank 1, tag 7, MPI_COMM_WORLD",
        "rank 1 MPI_Send to rank 0, tag 7, MPI_COMM_WORLD",
        "check: rank 0's send can end only if it is buffered, which MPI does not promise",
        "post the receive first, or use MPI_Isend or MPI_Sendrecv",
    ];
    send_buffer: [
        "rank 0: check: the send buffer of MPI_Isend was changed before it completed",
        "MPI_Isend to rank 1, tag 5, MPI_COMM_WORLD",
        "byte 8 of 4 MPI_INT at ADDRESS differs in MPI_Wait",
        "leave the buffer alone until then, or send a copy",
    ];
    collective_buffer: [
        "rank 1: check: the send buffer of MPI_Iallreduce was changed before it completed",
        "MPI_Iallreduce on MPI_COMM_WORLD",
        "byte 8 of 4 MPI_INT at ADDRESS differs in MPI_Wait",
        "leave the buffer alone until then, or send a copy",
    ];
    overlapping_receives: [
        "rank 1: check: the buffer of MPI_Irecv overlaps that of a pending MPI_Irecv",
        "MPI_Irecv from rank 0, tag 0, MPI_COMM_WORLD is to fill the byte at ADDRESS",
        "MPI_Irecv from rank 0, tag 1, MPI_COMM_WORLD fills it",
        "complete the first before the second starts, or give each its own buffer",
    ];
    put_then_get: [
        "rank 1: check: two accesses in one epoch conflict at byte 12 of rank 0's window",
        "rank 1 MPI_Put writes it",
        "rank 1 MPI_Get reads it",
        "call MPI_Win_flush between them",
    ];
    update_then_get: [
        "rank 1: check: two accesses in one epoch conflict at byte 4 of rank 0's window",
        "rank 1 MPI_Accumulate updates it",
        "rank 1 MPI_Get reads it",
        "call MPI_Win_flush between them",
    ];
    fence_conflict on 3: BETWEEN_ORIGINS;
    post_conflict on 3: BETWEEN_ORIGINS;
    get_buffer: [
        "rank 1: check: the buffer of MPI_Get was written before it completed",
        "MPI_Get for rank 0, MPI_COMM_WORLD",
        "byte 4 of 2 MPI_INT at ADDRESS differs in MPI_Win_unlock",
        "flush or end the epoch before using the buffer",
    ];
    put_buffer: [
        "rank 1: check: the send buffer of MPI_Put was changed before it completed",
        "MPI_Put for rank 0, MPI_COMM_WORLD",
        "byte 4 of 2 MPI_INT at ADDRESS differs in MPI_Win_unlock",
        "leave the buffer alone until then, or send a copy",
    ];
    put_types: [
        "rank 1: check: the types of MPI_Put do not match",
        "MPI_Put for rank 0, MPI_COMM_WORLD",
        "has 2 MPI_INT at the origin and 2 MPI_FLOAT at the target",
    ];
    left_requests: [
        "rank 1: check: 2 requests are left at MPI_Finalize",
        "MPI_Ibarrier on MPI_COMM_WORLD",
        "MPI_Irecv from rank 0, tag 9, MPI_COMM_WORLD",
        "complete each with MPI_Wait or MPI_Test, after MPI_Cancel if it is not wanted",
    ];
    left_window on 1: [
        "rank 0: check: a window is left at MPI_Finalize",
        "MPI_Win_allocate on MPI_COMM_WORLD",
        "free it with MPI_Win_free",
    ];
    left_message: [
        "rank 0: check: rank 1 has called MPI_Finalize without receiving a message",
        "MPI_Send to rank 1, tag 9, MPI_COMM_WORLD",
    ];
    left_freed_send: [
        "rank 0: check: rank 1 has called MPI_Finalize without receiving a message",
        "MPI_Isend to rank 1, tag 9, MPI_COMM_WORLD",
    ];
    left_probed: [
        "rank 1: check: a message is left at MPI_Finalize",
        "MPI_Mprobe from rank 0, tag 9, MPI_COMM_WORLD",
        "receive it with MPI_Mrecv or MPI_Imrecv",
    ];
}

const BETWEEN_ORIGINS: [&str; 4] = [
    "rank 0: check: two accesses in one epoch conflict at byte 4 of rank 0's window",
    "rank 1 MPI_Put writes it",
    "rank 2 MPI_Get reads it",
    "put them in different epochs, or make both accumulates",
];

#[test]
fn a_result_is_poisoned_until_it_is_complete() {
    let job = Job::c("mistakes").arg("early_read");
    let printed = |job: &Job| job.run().succeeded().stdout;
    assert_eq!(printed(&job.clone().env("HT_CHECK", "off")), "1 2 3\n");
    assert_eq!(
        printed(&checked(job.clone())),
        "dbdbdbdb dbdbdbdb dbdbdbdb\n"
    );
    assert_eq!(printed(&checked(job).arg("correct")), "1 2 3\n");
}

/// Nine ranks make the mistake, and one of them reports it.
#[test]
fn the_table_example_needs_its_flushes() {
    let job = checked(Job::c("roll_call_without_flushes").ranks(10));
    let found = rows(&job.run().failed_with(&[]).stderr);
    let rank: usize = found[0].split([' ', ':']).nth(1).unwrap().parse().unwrap();
    let byte = 4 * rank;
    assert_eq!(
        found[..found.len() - 1],
        [
            format!(
                "rank {rank}: check: two accesses in one epoch conflict at byte {byte} of rank 0's window"
            ),
            format!("rank {rank} MPI_Get reads it"),
            format!("rank {rank} MPI_Put writes it"),
            "call MPI_Win_flush between them".into(),
        ]
    );
}

#[test]
fn all_ranks_are_checked_or_none() {
    let program = build::c_program("mistakes").into_os_string();
    let first = [
        "--env".into(),
        "HT_CHECK".into(),
        "on".into(),
        program,
        "types".into(),
        "correct".into(),
    ];
    let job = Job::c("mistakes")
        .ranks(1)
        .launcher_args(first)
        .launcher_args([":"]);
    (job.arg("types").arg("correct").env("HT_CHECK", "off"))
        .fails_with(&["use `htrun --check` for all"]);
}

/// A mistake of each class that a job can outlive.
const CLASSES: [(&str, &str); 8] = [
    ("types", "types"),
    ("collectives", "collective_operation"),
    ("buffers", "send_buffer"),
    ("buffers", "overlapping_receives"),
    ("buffers", "get_buffer"),
    ("conflicts", "put_then_get"),
    ("leftovers", "left_window"),
    ("buffering", "head_to_head"),
];

#[test]
fn a_class_can_be_left_out_and_hides_no_other() {
    for (class, case) in CLASSES {
        let job = |skipped: &str| {
            Job::c("mistakes")
                .arg(case)
                .launcher_args(["--check-skip", skipped])
        };
        assert_eq!(job(class).run().succeeded().stderr, "", "{case}");
        let others = CLASSES
            .iter()
            .map(|it| it.0)
            .filter(|&other| other != class);
        job(&others.collect::<Vec<_>>().join(",")).fails_with(&["check: "]);
    }
}

#[test]
fn a_job_that_goes_on_after_a_finding_fails_at_its_end() {
    for (_, case) in CLASSES.into_iter().filter(|it| it.0 != "buffering") {
        let job = Job::c("mistakes")
            .arg(case)
            .launcher_args(["--check-go-on"]);
        let outcome = job.fails_with(&[": check: ", "ran to its end"]);
        assert_eq!(outcome.status.code(), Some(1), "{outcome}");
        assert_eq!(job.arg("correct").run().succeeded().stderr, "");
    }
}

#[test]
fn a_message_that_is_left_ends_the_job_unless_it_may_be_buffered() {
    let job = |skipped| {
        Job::c("mistakes")
            .arg("left_probed")
            .launcher_args(["--check-skip", skipped])
    };
    job("leftovers").fails_with(&["without receiving a message"]);
    assert_eq!(job("leftovers,buffering").run().succeeded().stderr, "");
}
