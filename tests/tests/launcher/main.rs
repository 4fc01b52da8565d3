//! `htrun`, as its users meet it.

mod command_line;
mod crashes;
mod ending;
mod files;
mod hangs;
mod job_scripts;
mod joining;
mod limits;
mod running;
mod streams;

use std::process::Command;
use std::time::Duration;

use ht_tests::{Job, Outcome, build, capture};

const PATIENCE: Duration = Duration::from_secs(120);

/// `ranks` ranks of a shell script.
fn shell(ranks: usize, script: &str) -> Job {
    Job::new("sh").ranks(ranks).arg("-c").arg(script)
}

/// Runs a script, in an empty directory, in which `htrun` is the launcher.
#[track_caller]
fn user_types(script: &str) -> Outcome {
    let directory = tempfile::tempdir().unwrap();
    let path = format!(
        "{}:{}",
        build::htrun().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut command = Command::new("bash");
    command
        .args(["-o", "pipefail", "-c", script])
        .env("PATH", path)
        .current_dir(&directory);
    capture(command.stdin(std::process::Stdio::null()), PATIENCE)
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[track_caller]
fn assert_fails(outcome: Outcome, status: i32, phrases: &[&str]) -> Outcome {
    assert_eq!(outcome.status.code(), Some(status), "{outcome}");
    outcome.failed_with(phrases)
}

#[track_caller]
fn assert_silent(job: &Job) {
    assert_eq!(job.run().succeeded().stderr, "");
}
