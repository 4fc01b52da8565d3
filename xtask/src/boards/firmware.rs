//! Building a program for a board.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::catalog::{App, Board, CoreImage};
use super::cross::Target;
use crate::workspace::{root, target_dir};

/// A linked program. All but a project's are kept as `target/firmware/BOARD/NAME.elf`.
pub struct Firmware {
    pub board: &'static Board,
    pub elf: PathBuf,
}

/// Where Cargo builds the `boards` workspace.
pub fn build_dir() -> PathBuf {
    target_dir().join("boards")
}

/// Points a Cargo command at the `boards` workspace.
pub fn in_boards_workspace(mut cargo: Command) -> Command {
    cargo
        .current_dir(root().join("boards"))
        .env("CARGO_TARGET_DIR", build_dir());
    cargo
}

impl Firmware {
    /// `app` on the board's own start-up code. If each core has an image, this is rank 0's.
    pub fn of_app(board: &'static Board, app: &App) -> Result<Self> {
        if let Some(image) = board.core_images().first() {
            return Self::of_core(board, image, app);
        }
        let mut cargo = in_boards_workspace(board.target.cargo("build")?);
        cargo
            .args(["--package=ht-app", "--features", board.package])
            .env("HT_BUILD_APP", &app.source);
        if app.source.ends_with("tests/boards/checks.rs") {
            cargo.arg("--features=checks");
        } else if app.source.ends_with("tests/boards/pico.rs") {
            cargo.arg("--features=scenarios");
        }
        Self::build(board, cargo, "ht-app", &app.name)
    }

    /// `app` for one core, kept as `APP-CORE`.
    pub fn of_core(board: &'static Board, image: &CoreImage, app: &App) -> Result<Self> {
        let package = image.package(board);
        let mut cargo = in_boards_workspace(image.target.cargo("build")?);
        cargo
            .args(["--package", &package])
            .env("HT_BUILD_APP", &app.source);
        let directory = format!("{}/{}", board.package, image.core);
        let name = format!("{}-{}", app.name, image.core);
        Self::link(board, image.target, &directory, cargo, &package, &name)
    }

    /// Runs a `cargo build` that links `binary` in [`build_dir`], and keeps the result as `name`.
    pub fn build(board: &'static Board, cargo: Command, binary: &str, name: &str) -> Result<Self> {
        Self::link(board, board.target, board.package, cargo, binary, name)
    }

    /// `directory` is where in `boards` the program's `memory.x` is.
    fn link(
        board: &'static Board,
        target: Target,
        directory: &str,
        mut cargo: Command,
        binary: &str,
        name: &str,
    ) -> Result<Self> {
        let elf = Self::path(board, name)?;
        // All apps are linked to one path, and the nodes of a job may be built side by side.
        let turn = File::create(target_dir().join("firmware/lock"))?;
        turn.lock()?;

        cargo.args(["--release", "--bin", binary]);
        let mut child = cargo
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start cargo")?;
        let mut overflowed = false;
        for line in BufReader::new(child.stderr.take().expect("piped above")).lines() {
            let line = line?;
            overflowed |= line.contains("will not fit in region");
            if !line.trim_start().starts_with("Finished") {
                eprintln!("{line}");
            }
        }
        let built = child.wait()?.success();
        ensure!(
            built || !overflowed,
            "`{name}` does not fit {}; the linker says above which memory is short. Shrink the app's \
             statics and constants, or, if your part has more memory, say so in boards/{directory}/memory.x",
            board.name
        );
        ensure!(built, "`{name}` does not build for {}", board.name);

        let linked = build_dir().join(target.0).join("release").join(binary);
        replace(&elf, |draft| Ok(fs::copy(linked, draft).map(drop)?))?;
        Ok(Self { board, elf })
    }

    /// A program that was linked elsewhere.
    pub fn import(board: &'static Board, linked: &Path) -> Result<Self> {
        let contents =
            fs::read(linked).with_context(|| format!("cannot read {}", linked.display()))?;
        let elf = Self::path(
            board,
            &linked.file_stem().unwrap_or_default().to_string_lossy(),
        )?;
        replace(&elf, |draft| Ok(fs::write(draft, contents)?))?;
        Ok(Self { board, elf })
    }

    fn path(board: &Board, name: &str) -> Result<PathBuf> {
        let directory = target_dir().join("firmware").join(board.name);
        fs::create_dir_all(&directory)?;
        Ok(directory.join(format!("{name}.elf")))
    }
}

/// Writes a file so that an emulator which is reading the old one does not notice.
pub fn replace(path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let draft = path.with_added_extension(std::process::id().to_string());
    write(&draft)
        .and_then(|()| Ok(fs::rename(&draft, path)?))
        .with_context(|| format!("cannot write {}", path.display()))
}
