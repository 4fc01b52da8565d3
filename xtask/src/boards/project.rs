//! A Cargo project for a board, as `cargo xtask new` makes it.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use toml_writer::ToTomlValue;

use super::catalog::Board;
use super::firmware::Firmware;
use crate::workspace::cargo;

pub struct Project {
    directory: PathBuf,
    pub board: &'static Board,
}

/// A line of Cargo's `--message-format=json`.
#[derive(Deserialize)]
struct Message {
    executable: Option<PathBuf>,
}

impl Project {
    pub fn open(directory: &Path) -> Result<Self> {
        let path = directory.join("Cargo.toml");
        let context = || format!("cannot read {}", path.display());
        let text = fs::read_to_string(&path).with_context(context)?;
        let manifest: toml::Value = toml::from_str(&text).with_context(context)?;
        let board = ["package", "metadata", "ht", "board"]
            .into_iter()
            .try_fold(&manifest, |table, key| table.get(key))
            .and_then(toml::Value::as_str)
            .with_context(|| {
                format!(
                    "{} names no board; add `board = \"NAME\"` under [package.metadata.ht]",
                    path.display()
                )
            })?;
        let board = Board::named(board)?;
        board.require_one_image("a project")?;
        Ok(Self {
            directory: directory.to_owned(),
            board,
        })
    }

    /// Tells the project's Cargo where `core` is, if rustup lacks the target.
    pub fn locate_core(&self) -> Result<()> {
        let path = self.directory.join(".cargo/sysroot.toml");
        let outcome = match self.board.target.sysroot_flag()? {
            Some(flag) => {
                // Cargo would split a target's name at its dot.
                let (target, flag) = (r#"'cfg(target_os = "none")'"#, toml_string(&flag));
                let table = format!("[target.{target}]\nrustflags = [{flag}]\n");
                fs::create_dir_all(self.directory.join(".cargo"))
                    .and_then(|()| fs::write(&path, table))
            }
            None => fs::remove_file(&path).or_else(|error| match error.kind() {
                ErrorKind::NotFound => Ok(()),
                _ => Err(error),
            }),
        };
        outcome.with_context(|| format!("cannot update {}", path.display()))
    }

    /// Its release build, which stays in its own build directory.
    pub fn build(&self) -> Result<Firmware> {
        self.locate_core()?;
        let (board, directory) = (self.board, self.directory.display());
        let output = cargo(["build", "--release", "--target", board.target.0])
            .arg("--message-format=json-render-diagnostics")
            .current_dir(&self.directory)
            .stderr(Stdio::inherit())
            .output()
            .context("cannot start cargo")?;
        ensure!(
            output.status.success(),
            "{directory} does not build for {}",
            board.name
        );
        let mut programs = Vec::new();
        for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Message>() {
            programs.extend(message?.executable);
        }
        match <[PathBuf; 1]>::try_from(programs) {
            Ok([elf]) => Ok(Firmware { board, elf }),
            Err(programs) => bail!(
                "{directory} has {} programs, not one; choose one with `cargo run --bin` there",
                programs.len()
            ),
        }
    }
}

pub fn toml_string(text: &str) -> String {
    text.to_toml_value()
}

pub fn toml_path(path: &Path) -> Result<String> {
    let text = path.to_str().map(toml_string);
    text.with_context(|| format!("Cargo needs {} to be UTF-8", path.display()))
}
