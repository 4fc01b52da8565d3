//! Finds or installs the MPI libraries that HT is compared with.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell::Run;
use crate::tools::{PYTHON, Tool};
use crate::workspace::target_dir;

const MICROMAMBA: Tool = Tool {
    program: "micromamba",
    install: "conda install micromamba",
};

#[derive(clap::Args)]
#[group(id = "peers")]
pub struct Args {
    /// Where Open MPI is installed
    #[arg(long, env = "OPENMPI_PREFIX", value_name = "DIR")]
    openmpi: Option<PathBuf>,
    /// Where MPICH is installed
    #[arg(long, env = "MPICH_PREFIX", value_name = "DIR")]
    mpich: Option<PathBuf>,
    /// Where Intel MPI is installed
    #[arg(long, env = "IMPI_PREFIX", value_name = "DIR")]
    impi: Option<PathBuf>,
    /// Install the other peers under target/peers, with micromamba and pip
    #[arg(long)]
    install_peers: bool,
}

impl Args {
    /// The prefix of these packages from conda-forge, if they are installed or may be.
    pub fn conda_environment(&self, name: &str, packages: &[&str]) -> Result<Option<PathBuf>> {
        let prefix = target_dir().join("peers").join(name);
        if self.install_peers && !prefix.join("bin").exists() {
            create_environment(&prefix, packages)?;
        }
        Ok(prefix.join("bin").exists().then_some(prefix))
    }
}

fn create_environment(prefix: &Path, packages: &[&str]) -> Result<()> {
    Command::new(MICROMAMBA.require()?)
        .args(["create", "--yes", "--quiet", "--channel=conda-forge"])
        .arg("--prefix")
        .arg(prefix)
        .args(packages)
        .run()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    OpenMpi,
    Mpich,
    IntelMpi,
}

/// The two programs of an MPI installation.
pub struct Installation {
    pub mpicc: PathBuf,
    pub mpiexec: PathBuf,
}

impl Installation {
    pub fn under(prefix: &Path) -> Self {
        Self {
            mpicc: prefix.join("bin/mpicc"),
            mpiexec: prefix.join("bin/mpiexec"),
        }
    }
}

impl Peer {
    pub const ALL: [Self; 3] = [Self::OpenMpi, Self::Mpich, Self::IntelMpi];

    pub fn name(self) -> &'static str {
        match self {
            Self::OpenMpi => "Open MPI",
            Self::Mpich => "MPICH",
            Self::IntelMpi => "Intel MPI",
        }
    }

    /// Its flag, its name on conda-forge, and the suffix of its programs on Debian.
    pub fn package(self) -> &'static str {
        match self {
            Self::OpenMpi => "openmpi",
            Self::Mpich => "mpich",
            Self::IntelMpi => "impi",
        }
    }

    fn install(self, prefix: &Path) -> Result<()> {
        if self == Self::IntelMpi {
            // Only PyPI has its headers.
            (Command::new(PYTHON.require()?)
                .args(["-m", "venv"])
                .arg(prefix))
            .run()?;
            let packages = ["impi-rt==2021.*", "impi-devel==2021.*"];
            return Command::new(prefix.join("bin/pip"))
                .args(["install", "--quiet"])
                .args(packages)
                .run();
        }
        create_environment(prefix, &[&format!("{}=5", self.package())])
    }

    /// Looks where the user said, then under `target/peers`, then among the system's programs.
    pub fn find(self, args: &Args) -> Result<Option<Installation>> {
        let given = match self {
            Self::OpenMpi => &args.openmpi,
            Self::Mpich => &args.mpich,
            Self::IntelMpi => &args.impi,
        };
        if let Some(prefix) = given {
            let found = Installation::under(&std::path::absolute(prefix)?);
            ensure!(
                found.mpicc.exists(),
                "{}: there is no {}",
                self.name(),
                found.mpicc.display()
            );
            return Ok(Some(found));
        }
        let prefix = target_dir().join("peers").join(self.package());
        let ours = Installation::under(&prefix);
        if args.install_peers && !ours.mpicc.exists() {
            self.install(&prefix)?;
        }
        if ours.mpicc.exists() {
            return Ok(Some(ours));
        }
        let system = |program| which::which(format!("{program}.{}", self.package())).ok();
        let both = system("mpicc").zip(system("mpiexec"));
        Ok(both.map(|(mpicc, mpiexec)| Installation { mpicc, mpiexec }))
    }
}
