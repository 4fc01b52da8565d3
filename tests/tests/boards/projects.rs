//! Projects that `cargo xtask new` makes outside the checkout, used through plain Cargo.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use ht_tests::{Outcome, build, capture};
use tempfile::TempDir;

use crate::support::{BUILD_PATIENCE, PATIENCE, text, xtask};

struct Project {
    directory: PathBuf,
    _parent: TempDir,
}

impl Project {
    fn new(board: &str, name: &str) -> Self {
        let parent = TempDir::new().unwrap();
        let directory = parent.path().join("it's a \"$(place)\"").join(name);
        make(&directory, &["--board", board]).succeeded();
        // What xtask has built for the boards need not be built again.
        let shared = build::debug_dir().with_file_name("boards");
        fs::create_dir_all(&shared).unwrap();
        symlink(shared, directory.join("target")).unwrap();
        Self {
            directory,
            _parent: parent,
        }
    }

    fn cargo(&self, line: &str) -> Outcome {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&self.directory).args(line.split(' '));
        capture(&mut cargo, BUILD_PATIENCE)
    }

    fn flash(&self, more: &[&str]) -> Outcome {
        let mut flash = xtask(["flash", "--project", text(&self.directory)]);
        capture(flash.args(more), BUILD_PATIENCE)
    }
}

fn make(directory: &Path, more: &[&str]) -> Outcome {
    capture(xtask(["new", text(directory)]).args(more), PATIENCE)
}

/// Each of `ranks` has printed the template's line, with this sum.
#[track_caller]
fn assert_summed(outcome: Outcome, ranks: u32, sum: u32) {
    let outcome = outcome.succeeded();
    for rank in 0..ranks {
        let end = format!("rank {rank} of {ranks}: the sum is {sum}");
        let is_said = outcome.stdout.lines().any(|line| line.ends_with(&end));
        assert!(is_said, "no `{end}`: {outcome}");
    }
}

#[test]
fn a_project_with_another_crate_runs_on_a_board_and_beside_linux() {
    let project = Project::new("mps2-an521", "digits");
    project.cargo("add itoa@1").succeeded();
    // With this, the release build has the features of the apps' builds, and shares their libraries.
    project.cargo("add bytemuck --features derive").succeeded();
    let source = project.directory.join("src/main.rs");
    // Rank n gives the number of digits of 1000 to the power of n: 1, 4, 7.
    let edited = fs::read_to_string(&source).unwrap().replace(
        "all_reduce_one(rank,",
        "all_reduce_one(itoa::Buffer::new().format(1000_u32.pow(rank)).len() as u32,",
    );
    fs::write(source, edited).unwrap();

    assert_summed(project.cargo("run"), 2, 5);
    assert_summed(project.cargo("run -- -n 1"), 1, 1);
    assert_summed(project.flash(&["--run"]), 2, 5);

    let mut htrun = Command::new(build::htrun());
    htrun.arg("--job").arg(project.directory.join("job.toml"));
    assert_summed(capture(&mut htrun, BUILD_PATIENCE), 3, 12);
}

#[test]
#[ignore = "long"]
fn every_board_has_a_project_that_builds_and_runs_where_it_can() {
    let listing = capture(&mut xtask(["flash", "--list"]), PATIENCE).succeeded();
    let lines = listing.stdout.lines().skip(1);
    let boards: Vec<_> = lines
        .map_while(|line| line.strip_prefix("  ")?.split(' ').next())
        .collect();
    assert!(boards.contains(&"rp2040"), "{listing}");
    assert!(boards.contains(&"nrf5340"), "{listing}");
    // `new` refuses that one, which the next test checks.
    for board in boards.into_iter().filter(|&board| board != "nrf5340") {
        // The name of a board's library is a likely one for a project too.
        let project = Project::new(board, board);
        if project.directory.join("job.toml").exists() {
            assert_summed(project.cargo("run -- -n 2"), 2, 1);
        } else {
            project.cargo("build").succeeded();
        }
        if board == "rp2040" {
            assert_summed(project.cargo("run -- --emulate"), 2, 1);
            let outcome = project.cargo("run -- --uf2").succeeded();
            assert!(outcome.stdout.contains("debug/rp2040.uf2"), "{outcome}");
        }
    }
}

#[test]
fn what_cannot_be_made_is_refused_and_nothing_is_written() {
    let parent = TempDir::new().unwrap();
    let kept = parent.path().join("Cargo.toml");
    fs::write(&kept, "mine").unwrap();
    for (path, options, phrases) in [
        (".", "--board rp2040 --name a", ["/.", "is not empty"]),
        ("a/..", "--board rp2040 --name a", ["a/..", "not exist"]),
        ("Cargo.toml", "--board rp2040", ["cannot use", "Cargo.toml"]),
        ("a", "--board uno", ["`uno`", "qemu-riscv64"]),
        ("a", "--board nrf5340", ["each core", "docs/nrf5340.md"]),
        ("my app", "--board rp2040", ["`my app`", "--name"]),
        ("2nd", "--board rp2040", ["`2nd`", "start with a letter"]),
        ("a", "--board rp2040 --name build", ["`build`", "Cargo"]),
    ] {
        let options: Vec<_> = options.split(' ').collect();
        make(&parent.path().join(path), &options).failed_with(&phrases);
        assert_eq!(parent.path().read_dir().unwrap().count(), 1);
        assert_eq!(fs::read_to_string(&kept).unwrap(), "mine");
    }
}

#[test]
fn a_project_without_a_board_is_explained() {
    let project = Project::new("rp2350", "lost");
    let manifest = project.directory.join("Cargo.toml");
    fs::write(&manifest, "[package]\nname = \"lost\"\n").unwrap();
    (project.flash(&["--uf2"])).failed_with(&["names no board", "[package.metadata.ht]"]);
    fs::write(&manifest, "[package.metadata.ht]\nboard = \"nrf5340\"\n").unwrap();
    (project.flash(&[])).failed_with(&["an image for each core", "docs/nrf5340.md"]);
    fs::remove_file(manifest).unwrap();
    (project.flash(&["--uf2"])).failed_with(&["cannot read", "Cargo.toml"]);
}
