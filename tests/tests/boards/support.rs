//! Building images, booting them, and writing job files.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use ht_tests::{Outcome, build, capture};
use tempfile::TempDir;

/// For anything that has been built already.
pub const PATIENCE: Duration = Duration::from_secs(300);
/// For a command that may compile.
pub const BUILD_PATIENCE: Duration = Duration::from_secs(1800);

fn xtask_path() -> PathBuf {
    build::debug_dir().join("xtask")
}

pub fn xtask<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new(xtask_path());
    command.current_dir(build::root()).args(args);
    command
}

/// Where xtask keeps what it builds for `board`.
pub fn built(board: &str, file: &str) -> PathBuf {
    build::debug_dir()
        .with_file_name("firmware")
        .join(board)
        .join(file)
}

/// What `probe-rs list` says.
pub const A_PROBE: &str = "[0]: Debug Probe";
pub const NO_PROBE: &str = "No debug probes were found.";

/// Flashes with a `probe-rs` whose `list` says `listing`, and returns its other calls too.
pub fn flash_with_probe(listing: &str, options: &str) -> (Outcome, String) {
    let directory = tempfile::tempdir().unwrap();
    let script = directory.path().join("probe-rs");
    let body = format!(
        "#!/bin/sh\nif [ \"$1\" = list ]; then echo '{listing}'; else echo \"$*\" >> \"$0.calls\"; fi\n"
    );
    fs::write(&script, body).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!(
        "{}:{}",
        text(directory.path()),
        std::env::var("PATH").unwrap()
    );
    let mut flash = xtask(["flash"]);
    flash.args(options.split(' ')).env("PATH", path);
    let outcome = capture(&mut flash, BUILD_PATIENCE);
    (
        outcome,
        fs::read_to_string(script.with_extension("calls")).unwrap_or_default(),
    )
}

/// Linked firmware for an emulated board.
pub struct Image {
    board: &'static str,
    elf: PathBuf,
}

impl Image {
    /// Builds the app, unless this process already has.
    pub fn of(board: &'static str, app: &str) -> Self {
        static BUILT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
        let elf = built(board, app.rsplit('/').next().unwrap()).with_extension("elf");
        let mut done = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
        if !done.contains(&elf) {
            build::succeed(&mut xtask(["flash", "--board", board, "--app", app]));
            done.insert(elf.clone());
        }
        Self { board, elf }
    }

    /// The one program that holds the scenarios and the checks that only boards have.
    pub fn checks(board: &'static str) -> Self {
        Self::of(board, "tests/boards/checks.rs")
    }

    pub fn linked(board: &'static str, elf: PathBuf) -> Self {
        Self { board, elf }
    }

    /// The command that boots it, with `more` arguments for `flash`.
    pub fn command(&self, more: &[&str]) -> Vec<String> {
        let xtask = xtask_path();
        let words = [
            text(&xtask),
            "flash",
            "--run",
            "--board",
            self.board,
            "--elf",
            text(&self.elf),
        ];
        words.iter().chain(more).map(|&word| word.into()).collect()
    }

    pub fn boot(&self, more: &[&str]) -> Outcome {
        let words = self.command(more);
        capture(Command::new(&words[0]).args(&words[1..]), PATIENCE)
    }
}

pub fn text(path: &Path) -> &str {
    path.to_str().expect("a path in UTF-8")
}

/// A directory with a region that holds garbage.
pub struct Site {
    pub directory: TempDir,
    region: String,
}

impl Site {
    pub fn new(offset: usize, size: usize) -> Self {
        let directory = TempDir::new().unwrap();
        let garbage = (0..offset + size).map(|index| (index.wrapping_mul(0x9e37_79b1) >> 13) as u8);
        fs::write(directory.path().join("region"), garbage.collect::<Vec<_>>()).unwrap();
        let region = format!(
            "[region]\npath = \"region\"\noffset = {offset}\nsize = {size}\noverwrite = true\n"
        );
        Self { directory, region }
    }

    /// Runs a job of these tables. Start-up waits for `start_seconds`.
    pub fn run(&self, start_seconds: u32, tables: &[String]) -> Outcome {
        let file = tempfile::NamedTempFile::new_in(&self.directory).unwrap();
        let contents = format!(
            "version = 1\nstart_timeout = {start_seconds}\n{}{}",
            self.region,
            tables.concat()
        );
        fs::write(&file, contents).unwrap();
        capture(
            Command::new(build::htrun()).arg("--job").arg(file.path()),
            PATIENCE,
        )
    }
}

pub fn host(program: &Path, arguments: &[&str]) -> String {
    format!(
        "[[host]]\ncommand = {:?}\n",
        [&[text(program)], arguments].concat()
    )
}

pub fn node(image: &Image, ranks: usize, words: &[&str]) -> String {
    let command = image.command(&[&["--"], words].concat());
    format!(
        "{}command = {command:?}\n",
        running_node(image.board, ranks)
    )
}

/// A node that something else starts.
pub fn running_node(name: &str, ranks: usize) -> String {
    format!("[[node]]\nname = {name:?}\nranks = {ranks}\n")
}

/// `tests/boards/checks.rs` as a Linux program.
pub fn checks_on_linux() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_board_checks"))
}

/// Asserts that every scenario for this many ranks has said that it passed.
#[track_caller]
pub fn assert_ran_scenarios(outcome: &Outcome, ranks: usize) {
    let passed: Vec<_> = outcome
        .stdout
        .lines()
        .filter_map(|line| line.split_once("passed: "))
        .map(|(_, name)| name)
        .collect();
    let expected: Vec<_> = ht_scenarios::all(ranks)
        .map(|scenario| scenario.name)
        .collect();
    assert!(
        !expected.is_empty() && passed == expected,
        "expected {expected:?}: {outcome}"
    );
}
