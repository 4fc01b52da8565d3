//! `--trace` and `--stats`, on `tests/c/recorded.c`.

use ht_tests::{Job, Outcome};
use serde_json::{Value, json};

use crate::{checked, rows};

fn traced(job: Job) -> (Outcome, Vec<Value>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let outcome = job
        .launcher_args(["--trace".as_ref(), file.path().as_os_str()])
        .run();
    let mut trace: Value = serde_json::from_reader(file).unwrap();
    (
        outcome,
        serde_json::from_value(trace["traceEvents"].take()).unwrap(),
    )
}

/// Each arrow as the calls at its ends and its message, from a trace whose calls nest.
fn arrows(events: &[Value]) -> Vec<Value> {
    let (mut calls, mut ends) = (Vec::new(), Vec::new());
    for event in events {
        match event["ph"].as_str().unwrap() {
            "B" => calls.push(&event["name"]),
            "E" => _ = calls.pop().unwrap(),
            "X" => ends.push((event, *calls.last().unwrap())),
            _ => assert_eq!(calls.len(), 0),
        }
    }
    assert_eq!(calls.len(), 0);
    let starts = ends.iter().filter(|(event, _)| event["flow_out"] == true);
    let arrows = starts.map(|(send, sender)| {
        let mut others = ends
            .iter()
            .filter(|(it, _)| it["flow_in"] == true && it["bind_id"] == send["bind_id"]);
        let (Some((receive, receiver)), None) = (others.next(), others.next()) else {
            panic!("not one end for {send}");
        };
        assert!(send["ts"].as_f64() <= receive["ts"].as_f64());
        assert_eq!(send["args"]["bytes"], receive["args"]["bytes"]);
        assert_ne!(send["pid"], receive["pid"]);
        json!([sender, receiver, send["args"]])
    });
    arrows.collect()
}

fn expected_arrows() -> [Value; 4] {
    let named = |bytes| {
        let message =
            json!({"to": 1, "tag": 4, "bytes": bytes, "communicator": "\"}],\\\n<script>"});
        json!(["MPI_Send", "MPI_Wait", message])
    };
    let reply = json!({"to": 0, "tag": 8, "bytes": 7, "communicator": "MPI_COMM_WORLD"});
    [
        named(10),
        named(20),
        named(30),
        json!(["MPI_Send", "MPI_Recv", reply]),
    ]
}

#[test]
fn each_message_is_an_arrow_and_names_stay_text() {
    for job in [Job::c("recorded"), checked(Job::c("recorded"))] {
        let (outcome, events) = traced(job);
        assert_eq!(outcome.succeeded().stderr, "");
        assert_eq!(arrows(&events), expected_arrows());
        let puts = events.iter().filter(|event| event["name"] == "MPI_Put");
        assert_eq!(puts.count(), 1);
    }
}

#[test]
fn the_trace_of_a_killed_rank_is_kept() {
    let (outcome, events) = traced(Job::c("recorded").arg("die").launcher_args(["--stats"]));
    outcome.failed_with(&[
        "SIGKILL",
        "no figures from ranks that did not finalize: 0, 1",
    ]);
    assert_eq!(arrows(&events), expected_arrows());
}

#[test]
fn a_rust_program_is_traced() {
    let job = Job::new(env!("CARGO_BIN_EXE_rust-mistakes"))
        .arg("types")
        .arg("correct");
    let message = json!({"to": 1, "tag": 5, "bytes": 8, "communicator": "MPI_COMM_WORLD"});
    assert_eq!(
        arrows(&traced(job).1),
        [json!(["MPI_Send", "MPI_Recv", message])]
    );
}

#[test]
fn a_trace_that_cannot_be_written_is_an_error() {
    let job = |path| Job::c("recorded").launcher_args(["--trace", path]);
    job("no/such/directory").fails_with(&["cannot write the trace to no/such/directory"]);
    job("/dev/full").fails_with(&["cannot write the trace to /dev/full: No space"]);
}

#[test]
fn stats_give_time_in_mpi_and_bytes_between_ranks() {
    let job = Job::c("recorded").launcher_args(["--stats"]);
    let found = rows(&job.run().succeeded().stderr);
    assert_eq!(found[1], "rank run in MPI share most in calls time");
    let seconds = |row: usize, column| {
        found[row]
            .split(' ')
            .nth(column)
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    // Rank 0 sleeps for 0.1 s outside MPI.
    assert!(seconds(2, 1) - seconds(2, 2) >= 0.1, "{found:?}");
    assert!(
        0.0 < seconds(3, 6) && seconds(3, 6) <= seconds(3, 2) && seconds(3, 2) <= seconds(3, 1)
    );
    assert_eq!(
        found[4..],
        [
            "htrun: bytes between ranks",
            "rank peer messages sent collective put got",
            "0 1 4 69 50 0 0",
            "1 0 1 7 0 11 13",
        ]
    );
}
