//! What every release must go on reading: the fixtures and the C peer in `tests/formats`.

mod c_peer;
mod region_image;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use ht_tests::{build, capture};

const DEADLINE: Duration = Duration::from_secs(120);

fn fixture(name: &str) -> PathBuf {
    build::root().join("tests/formats").join(name)
}

/// What the message with this tag holds.
fn pattern(tag: u32, length: usize) -> Vec<u8> {
    (0..length as u32)
        .map(|at| (at % 251 + tag) as u8)
        .collect()
}

#[test]
fn a_version_1_job_file_is_read() {
    let mut htrun = Command::new(build::htrun());
    htrun
        .args(["--info", "--job"])
        .arg(fixture("version-1.toml"));
    let outcome = capture(&mut htrun, DEADLINE).succeeded();
    for fact in [
        "65536 bytes at offset 4096 of /dev/uio0",
        "/dev/uio1; a Linux rank sleeps for up to 250ms",
        "up to 120 s",
        r#"ranks 0-1 node "m33": ["./start-m33"]"#,
        r#"rank 2    node "dsp": already runs"#,
        r#"ranks 3-4 host "./control": ["./control", "--verbose"]"#,
    ] {
        assert!(outcome.stdout.contains(fact), "no {fact:?} in {outcome}");
    }
}
