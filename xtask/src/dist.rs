//! `cargo xtask dist`: an installed tree as a tarball and as a wheel.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::shell::Run;
use crate::workspace::{Profile, root, target_dir};
use crate::{install, wheel};

#[derive(clap::Args)]
pub struct Args {
    /// Pack a build with symbols and internal checks
    #[arg(long)]
    debug: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let Packages { tarball, wheel } = pack(Profile::from_debug_flag(args.debug))?;
    println!("{}\n{}", tarball.display(), wheel.display());
    Ok(())
}

pub struct Packages {
    /// It holds one directory.
    pub tarball: PathBuf,
    pub wheel: PathBuf,
}

pub fn pack(profile: Profile) -> Result<Packages> {
    let suffix = if profile == Profile::Debug {
        "-debug"
    } else {
        ""
    };
    let name = format!(
        "ht-{}-{}-linux{suffix}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::ARCH
    );
    let directory = target_dir().join("dist");
    fs::create_dir_all(&directory)?;
    let staging = tempfile::tempdir_in(&directory)?;
    let prefix = staging.path().join(&name);
    install::open_mpi::Args::default().install_if_found(&prefix, profile)?;
    install::everything(&prefix, profile)?;
    for entry in root().read_dir()? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with("LICENSE") {
            fs::copy(entry.path(), prefix.join(entry.file_name()))?;
        }
    }

    let tarball = directory.join(format!("{name}.tar.gz"));
    Command::new("tar")
        .args([
            "--create",
            "--gzip",
            "--owner=0",
            "--group=0",
            "--sort=name",
            "--file",
        ])
        .args([tarball.as_os_str(), name.as_ref()])
        .current_dir(&staging)
        .run()?;
    let wheel = wheel::pack(&prefix, &directory, &suffix.replace('-', "+"))?;
    Ok(Packages { tarball, wheel })
}
