//! `cargo xtask new`: a Cargo project for a board, from `boards/template`.

use std::fs;
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::catalog::{Board, Hardware};
use super::project::{Project, toml_path, toml_string};
use crate::workspace::root;

/// Cargo's build directories, and the crates that come with Rust.
const RESERVED_NAMES: [&str; 8] = [
    "alloc",
    "build",
    "core",
    "deps",
    "examples",
    "incremental",
    "std",
    "test",
];

#[derive(clap::Args)]
pub struct Args {
    /// A directory that is empty, or does not exist yet
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// The board; `cargo xtask flash --list` names them
    #[arg(long)]
    board: String,
    /// The package's name [default: the directory's]
    #[arg(long)]
    name: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let board = Board::named(&args.board)?;
    create(&args.directory, board, args.name.as_deref())?;
    let effect = match board.hardware {
        Hardware::Emulated(_) => "boots it in QEMU",
        Hardware::Chip(_) => "programs the chip, and `cargo run -- --uf2` needs no probe",
    };
    println!("made a project in {}", args.directory.display());
    println!("`cargo run` there {effect}");
    Ok(())
}

/// Writes nothing until all has been checked.
pub fn create(directory: &Path, board: &'static Board, name: Option<&str>) -> Result<()> {
    board.require_one_image("a project")?;
    check_empty(directory)?;
    let name = match name {
        Some(name) => name.to_owned(),
        None => {
            let whole = directory.canonicalize().or(path::absolute(directory))?;
            let last = whole.file_name().unwrap_or_default();
            last.to_string_lossy().into_owned()
        }
    };
    check_name(&name)?;
    let files = files(board, &name)?;
    board.target.prepare()?;

    for (file, contents) in files {
        let path = directory.join(file);
        fs::create_dir_all(path.parent().expect("it is in the directory"))
            .and_then(|()| fs::write(&path, contents))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Project::open(directory)?.locate_core()
}

fn check_empty(directory: &Path) -> Result<()> {
    // `missing/..` is not found now, but once `missing` is made it is a directory with files.
    let goes_up = |path: &Path| path.ends_with("..") && !path.exists();
    ensure!(
        !directory.ancestors().any(goes_up),
        "{} has `..` after a directory that does not exist",
        directory.display()
    );
    match directory.read_dir().map(|mut entries| entries.next()) {
        Ok(None) => Ok(()),
        Ok(Some(_)) => bail!("{} is not empty", directory.display()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error).context(format!("cannot use {}", directory.display())),
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let fault = if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        "it must start with a letter"
    } else if !name.chars().all(is_allowed) {
        "it may hold only ASCII letters, digits, `-` and `_`"
    } else if RESERVED_NAMES.contains(&name) {
        "Cargo or Rust uses that name"
    } else {
        return Ok(());
    };
    bail!("`{name}` cannot be a package's name: {fault}; choose another with --name")
}

/// Each file's path in the project, and its contents.
fn files(board: &Board, name: &str) -> Result<Vec<(&'static str, String)>> {
    let boards = root().join("boards");
    let library = boards.join(board.package);
    let values = [
        ("name", toml_string(name)),
        ("board", toml_string(board.name)),
        ("package", toml_string(board.package)),
        ("target", toml_string(board.target.0)),
        ("library", toml_path(&library)?),
        ("ht-mpi", toml_path(&root().join("ht-mpi"))?),
        ("runner", toml_path(&boards.join("runner.sh"))?),
    ];
    let copy = |path: &Path| {
        let path = boards.join(path);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let fill = |template: &str| filled(&copy(template.as_ref())?, &values);

    let mut files = vec![
        ("Cargo.toml", fill("template/manifest.toml")?),
        (".cargo/config.toml", fill("template/config.toml")?),
        (".gitignore", copy("template/gitignore".as_ref())?),
        ("src/main.rs", copy("template/src/main.rs".as_ref())?),
        ("build.rs", copy("link.rs".as_ref())?),
        ("memory.x", copy(&library.join("memory.x"))?),
        // So that it starts with the versions that HT's tests use.
        ("Cargo.lock", copy("Cargo.lock".as_ref())?),
    ];
    // Only an emulator can share memory with this machine.
    if let Hardware::Emulated(_) = board.hardware {
        files.push(("job.toml", fill("template/job.toml")?));
    }
    Ok(files)
}

/// Replaces each `@key@` in one pass, so that a value is never taken for a key.
fn filled(template: &str, values: &[(&str, String)]) -> Result<String> {
    let mut text = String::new();
    for (index, part) in template.split('@').enumerate() {
        if index % 2 == 0 {
            text += part;
        } else {
            let value = values.iter().find(|(key, _)| *key == part);
            text += &value.with_context(|| format!("no value for @{part}@"))?.1;
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_text() {
        let path = "/a b/\"c\"/'d'/\\e/@name@/$f\n#g";
        let values = [("path", toml_string(path)), ("name", toml_string("x"))];
        let text = filled("one = { path = @path@, name = @name@ }", &values).unwrap();
        let table: toml::Table = toml::from_str(&text).unwrap();
        assert_eq!(table["one"]["path"].as_str(), Some(path));
    }
}
