//! A rank that fails ends the job, and is named.

use std::time::Duration;

use ht_tests::{Job, build};
use rustix::process::Signal;

use crate::running::Running;
use crate::{assert_fails, assert_silent};

/// A size for each way that a message can take: one line, fragments and single copy.
const SIZES: [usize; 3] = [8, 20_000, 4 << 20];

fn case(name: &str, number: impl ToString) -> Job {
    Job::c("crashes").arg(name).arg(number.to_string())
}

/// Rank 1 is blamed, with the argument and its place, whether or not peers can copy from it.
#[track_caller]
fn names_buffer(name: &str, sizes: &[usize], place: &str, argument: &str) {
    for &size in sizes {
        let job = case(name, size);
        for job in [job.clone(), job.clone().without_single_copy()] {
            let outcome = assert_fails(
                job.run(),
                139,
                &["htrun: rank 1 (", &format!("SIGSEGV (signal 11) {place}")],
            );
            let address = outcome
                .stdout
                .trim()
                .strip_prefix("address ")
                .unwrap()
                .to_owned();
            outcome.failed_with(&[&format!(
                "bad buffer: {argument} ({size} bytes at {address})"
            )]);
        }
        assert_silent(&job.arg("correct"));
    }
}

#[test]
fn a_bad_send_buffer() {
    names_buffer("bad_send", &SIZES, "in MPI_Send", "buf of MPI_Send");
}

#[test]
fn a_bad_receive_buffer() {
    names_buffer("bad_receive", &SIZES, "in MPI_Recv", "buf of MPI_Recv");
}

#[test]
fn a_bad_buffer_of_an_earlier_call() {
    names_buffer("bad_request", &SIZES[1..], "in MPI_", "buf of MPI_Irecv");
}

#[test]
fn a_bad_buffer_in_a_reduction() {
    names_buffer(
        "bad_reduction",
        &SIZES,
        "in MPI_Allreduce",
        "sendbuf of MPI_Allreduce",
    );
}

#[test]
fn a_bad_origin_buffer() {
    names_buffer("bad_origin", &SIZES, "in MPI_", "origin_addr of MPI_Put");
}

#[test]
fn a_bad_buffer_of_an_atomic_operation() {
    for (name, call, argument) in [
        ("bad_result", "MPI_Fetch_and_op", "result_addr"),
        ("bad_served_result", "MPI_Fetch_and_op", "result_addr"),
        ("bad_compare", "MPI_Compare_and_swap", "compare_addr"),
    ] {
        let (place, argument) = (format!("in {call}"), format!("{argument} of {call}"));
        names_buffer(name, &[8], &place, &argument);
    }
}

#[test]
fn a_bad_window_is_its_owners_fault() {
    // A thread of the owner serves the put, wherever the program is by then.
    names_buffer("bad_window", &SIZES, "", "base of MPI_Win_create");
}

#[test]
fn the_address_of_a_pointer_in_place_of_the_pointer() {
    for (name, argument) in [
        (
            "gather_from_pointer",
            "sendbuf of MPI_Gather (4194304 bytes at 0x",
        ),
        (
            "gather_into_pointer",
            "recvbuf of MPI_Gather (12582912 bytes at 0x",
        ),
    ] {
        let job = case(name, 4 << 20).ranks(3);
        for job in [job.clone(), job.clone().without_single_copy()] {
            assert_fails(
                job.run(),
                139,
                &["htrun: rank 1 (", "in MPI_Gather", argument],
            );
        }
        assert_silent(&job.arg("correct"));
    }
}

#[test]
fn a_crash_in_the_programs_own_code_is_not_laid_on_a_buffer() {
    let outcome = assert_fails(
        case("own_bug", 8).run(),
        139,
        &["rank 1 (", "outside MPI, after MPI_Barrier"],
    );
    assert!(!outcome.stderr.contains("bad buffer"), "{outcome}");
    assert_silent(&case("own_bug", 8).arg("correct"));
}

#[test]
fn a_wrapper_that_hides_a_crash_does_not_change_the_status() {
    for rest in ["true", "sleep 1000"] {
        let job =
            case("bad_send", 8).launcher_args(["sh", "-c", &format!("\"$0\" \"$@\"; {rest}")]);
        assert_fails(
            job.run(),
            139,
            &["htrun: rank 1 (", "SIGSEGV", "buf of MPI_Send"],
        );
    }
}

#[test]
fn a_corrupted_ring_is_an_error_that_names_its_writer() {
    const ANY_SOURCE: i32 = -1;
    for source in [1, ANY_SOURCE] {
        case("corrupts", source).fails_with(&[
            "MPI_Recv",
            "rank 1",
            "invalid data",
            "htrun: rank 0 (",
            "aborted",
        ]);
        assert_silent(&case("corrupts", source).arg("correct"));
    }
}

#[test]
fn a_corrupted_status_line_spoils_neither_the_report_nor_the_terminal() {
    for byte in [0x01, 0x0b, 0x1b, 0x9b, 0xff] {
        let outcome = assert_fails(
            case("scribbles", byte).run(),
            137,
            &["htrun: rank 1 (", "SIGKILL"],
        );
        let text = outcome.stderr.replace('\n', "");
        assert!(!text.contains(char::is_control), "{outcome}");
    }
    assert_silent(&case("scribbles", 0).arg("correct"));
}

#[test]
fn without_a_launcher_the_rank_names_its_bad_buffer_itself() {
    let script = format!("'{}' alone 20000", build::c_program("crashes").display());
    crate::user_types(&script)
        .failed_with(&["HT: bad buffer: sendbuf of MPI_Sendrecv (20000 bytes"]);
}

#[test]
fn the_programs_own_handler_still_runs() {
    assert_silent(&case("own_handler", 0));
}

#[test]
fn an_abort_gives_its_code_and_never_turns_into_success() {
    for (code, status) in [(3, 3), (256, 1), (-1, 255)] {
        let message = format!("aborted the job with code {code} in MPI_Abort");
        assert_fails(case("aborts", code).run(), status, &["rank 1 (", &message]);
    }
    assert_silent(&case("aborts", 3).arg("correct"));
}

#[test]
fn an_early_exit_is_a_failure_whatever_its_code() {
    for (code, status) in [(0, 1), (5, 5)] {
        let message = format!("exited with code {code}");
        assert_fails(
            case("exits", code).run(),
            status,
            &["rank 1 (", &message, "without calling MPI_Finalize"],
        );
    }
    assert_silent(&case("exits", 0).arg("correct"));
}

#[test]
fn a_failed_assertion() {
    assert_fails(case("asserts", 0).run(), 134, &["rank 1 (", "SIGABRT"]);
    assert_silent(&case("asserts", 0).arg("correct"));
}

#[test]
fn a_signal_that_is_not_caught_still_has_its_call() {
    assert_fails(
        case("is_killed", 1).run(),
        142,
        &["rank 1 (", "SIGALRM (signal 14) in MPI_Recv"],
    );
    assert_silent(&case("is_killed", 0).arg("correct"));
}

#[test]
fn a_failure_after_finalize_lets_the_others_finish() {
    let outcome = assert_fails(
        case("fails_late", 4).run(),
        4,
        &["rank 1 (", "after MPI_Finalize"],
    );
    assert_eq!(outcome.stdout, "finished\n");
}

#[test]
fn ranks_below_a_wrapper_die_even_if_the_whole_launcher_is_killed() {
    let program = build::c_program("crashes");
    let mut job = Running::start(&[
        "-n",
        "2",
        "sh",
        "-c",
        "\"$0\" chatters 0; true",
        program.to_str().unwrap(),
    ]);
    job.ranks(2);
    let supervisor = job.supervisor();
    // Stopped, neither can clean up after the other.
    job.signal(job.launcher(), Signal::STOP);
    job.signal(supervisor, Signal::KILL);
    job.signal(job.launcher(), Signal::KILL);
    job.finish();
}

/// Kills a random process of a busy job at a random moment, from its start-up on.
fn kill_at_random(runs: u64) {
    let program = build::c_program("crashes");
    for seed in 0..runs {
        let mut random = fastrand::Rng::with_seed(seed);
        let ranks = random.usize(2..=5);
        let mut job = Running::start(&[
            "-n",
            &ranks.to_string(),
            program.to_str().unwrap(),
            "chatters",
            "0",
        ]);
        let launcher = [job.launcher(), job.supervisor()];
        std::thread::sleep(Duration::from_micros(1 << random.u32(0..17)));
        let victim = crate::running::wait_until("a rank starts", || {
            let hits_launcher = seed % 5 == 4;
            let candidates = job
                .processes()
                .into_iter()
                .filter(|pid| launcher.contains(pid) == hits_launcher);
            random.choice(candidates.collect::<Vec<_>>())
        });
        job.signal(victim, Signal::KILL);
        let status = job.finish();
        assert!(!status.success(), "seed {seed}");
        if !launcher.contains(&victim) {
            let log = job.log();
            assert_eq!(status.code(), Some(137), "seed {seed}: {log}");
            assert!(
                log.contains(&format!("pid {victim}) was killed by SIGKILL")),
                "seed {seed}: {log}"
            );
        }
    }
}

#[test]
fn a_few_random_kills_leave_nothing() {
    kill_at_random(15);
}

#[test]
#[ignore = "long"]
fn five_hundred_random_kills_of_a_rank_leave_nothing() {
    // Every fifth run kills the launcher instead.
    kill_at_random(625);
}
