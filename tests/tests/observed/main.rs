//! `htrun --check`, `--trace` and `--stats`.

mod findings;
mod in_rust;
mod recording;
mod silence;

use std::process::Command;
use std::time::Duration;

use ht_tests::{Job, build, capture};

fn checked(job: Job) -> Job {
    job.launcher_args(["--check"])
}

/// The lines of `text`, with runs of spaces as one and addresses as `ADDRESS`.
fn rows(text: &str) -> Vec<String> {
    let word = |word| match word {
        _ if str::starts_with(word, "0x") => "ADDRESS",
        _ => word,
    };
    let row = |line| {
        str::split_whitespace(line)
            .map(word)
            .collect::<Vec<_>>()
            .join(" ")
    };
    text.lines().map(row).collect()
}

/// The job fails under `--check`, and prints `expected`. Its twin is silent.
#[track_caller]
fn assert_finds(job: Job, expected: &[&str]) {
    let job = checked(job);
    let outcome = job.run();
    assert_eq!(outcome.status.code(), Some(1), "{outcome}");
    let mut found = rows(&outcome.stderr);
    // The launcher's line, which has a path and a process id.
    found.retain(|row| !row.contains("aborted the job with code 1"));
    assert_eq!(found, expected);
    assert_eq!(job.arg("correct").run().succeeded().stderr, "");
}

#[test]
fn a_job_with_bare_metal_nodes_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let file = "version = 1\n[region]\npath = \"region\"\nsize = \"1 MiB\"\n\
                [[host]]\ncommand = [\"true\"]\n[[node]]\nname = \"node\"\ncommand = [\"true\"]\n";
    std::fs::write(directory.path().join("job.toml"), file).unwrap();
    for option in ["--check", "--stats", "--trace=trace.json"] {
        let mut htrun = Command::new(build::htrun());
        htrun
            .args([option, "--job", "job.toml"])
            .current_dir(&directory);
        capture(&mut htrun, Duration::from_secs(120))
            .failed_with(&["do not work in a job with bare-metal nodes"]);
    }
}
