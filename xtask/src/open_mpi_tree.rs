//! `cargo xtask open-mpi-tree`: adds the `ht` components to Open MPI's source.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use walkdir::WalkDir;

use crate::install::open_mpi::headers::check_version;
use crate::shell::Run;
use crate::workspace::{cargo, root};

const CRATES: [&str; 3] = ["ht-core", "ht-host", "ht-host/openmpi"];

#[derive(clap::Args)]
pub struct Args {
    /// The top of the source of Open MPI 4.1 or 5.0
    #[arg(value_name = "DIR")]
    source: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    add_to(&args.source)?;
    println!(
        "Added opal/mca/btl/ht and opal/mca/mpool/ht. In {}, run:\n  \
         ./autogen.pl --force && ./configure --with-ht && make install",
        args.source.display()
    );
    Ok(())
}

/// It replaces what an earlier call has added.
pub fn add_to(source: &Path) -> Result<()> {
    let source = &std::path::absolute(source)?;
    let name = source.display();
    ensure!(
        source.join("opal/mca/btl/btl.h").is_file() && source.join("autogen.pl").is_file(),
        "{name} is not the top of Open MPI's source: it lacks autogen.pl or opal/mca/btl/btl.h"
    );
    check_version(source, &version(source)?).map_err(|cause| anyhow!(cause))?;
    for framework in ["btl", "mpool"] {
        let ours = root().join("ht-host/openmpi/tree").join(framework);
        copy(&ours, &source.join("opal/mca").join(framework).join("ht"))?;
    }
    write_workspace(&source.join("opal/mca/btl/ht/rust"))
}

fn version(source: &Path) -> Result<String> {
    let path = source.join("VERSION");
    let name = path.display();
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {name}"))?;
    let value = |key: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(key));
        (value.map(str::trim)).with_context(|| format!("{name} has no line `{key}`"))
    };
    Ok([value("major=")?, value("minor=")?, value("release=")?].join("."))
}

/// The crates of the components, as a workspace that needs nothing from this checkout.
fn write_workspace(to: &Path) -> Result<()> {
    if to.exists() {
        fs::remove_dir_all(to)?;
    }
    let of_crates = CRATES.map(|it| ["Cargo.toml", "src"].map(|part| format!("{it}/{part}")));
    let others = [
        "ht-host/openmpi/build.rs",
        "Cargo.lock",
        "LICENSE-APACHE",
        "LICENSE-MIT",
    ];
    for path in (of_crates.iter().flatten().map(String::as_str)).chain(others) {
        copy(&root().join(path), &to.join(path))?;
    }
    let mut manifest: toml::Table = fs::read_to_string(root().join("Cargo.toml"))?.parse()?;
    manifest["workspace"]["members"] = CRATES.to_vec().into();
    if let Some(profiles) = manifest["profile"].as_table_mut() {
        profiles.retain(|name, _| name == "release");
    }
    fs::write(to.join("Cargo.toml"), manifest.to_string())?;
    // It trims the lock file too. After it, `make` needs no network.
    cargo(["fetch", "--quiet", "--manifest-path"])
        .arg(to.join("Cargo.toml"))
        .run()
}

/// Copies a file or a directory. An equal file keeps its date, or `make` would configure again.
fn copy(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from) {
        let path = entry?.into_path();
        if path.is_dir() {
            continue;
        }
        let copy = PathBuf::from_iter(to.iter().chain(path.strip_prefix(from)?));
        let contents = fs::read(&path)?;
        if !fs::read(&copy).is_ok_and(|old| old == contents) {
            (copy.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| fs::write(&copy, contents))
                .with_context(|| format!("cannot write {}", copy.display()))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_no_supported_source_is_named_and_left_alone() {
        let source = tempfile::tempdir().unwrap();
        let write = |name, text| fs::write(source.path().join(name), text).unwrap();
        let refusal = || add_to(source.path()).unwrap_err().to_string();
        assert!(refusal().contains("is not the top of Open MPI's source"));
        fs::create_dir_all(source.path().join("opal/mca/btl")).unwrap();
        write("opal/mca/btl/btl.h", "");
        write("autogen.pl", "");
        assert!(refusal().ends_with("VERSION"));
        write("VERSION", "major=5\n");
        assert!(refusal().ends_with("has no line `minor=`"));
        write("VERSION", "major=4\r\nminor=10\r\nrelease=2\r\n");
        assert!(refusal().contains("Open MPI 4.10.2, and only 4.1 and 5.0"));
        assert!(!source.path().join("opal/mca/btl/ht").exists());
    }
}
