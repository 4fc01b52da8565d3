//! The components that put HT inside Open MPI.

#[allow(dead_code, reason = "the paths are for the build script")]
#[path = "../../../ht-host/openmpi/src/opal/headers.rs"]
pub mod headers;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};

use super::tree::Tree;
use crate::peers::Installation;
use crate::shell::Run;
use crate::workspace::{Profile, cargo};

/// Which Open MPI the components are for.
#[derive(clap::Args, Default)]
#[group(id = "open_mpi")]
pub struct Args {
    /// The mpicc of the Open MPI to build the component for, if it is not on your PATH
    #[arg(long, value_name = "FILE")]
    pub open_mpi_cc: Option<PathBuf>,
    /// Where the source of that version was configured, if its internal headers are not installed
    #[arg(long, value_name = "DIR")]
    pub open_mpi_source: Option<PathBuf>,
}

/// An Open MPI that the components can be built for.
pub struct OpenMpi {
    pub programs: Installation,
    pub series: &'static str,
    source: Option<PathBuf>,
}

impl Args {
    pub fn find(&self) -> Result<OpenMpi> {
        // On Debian plain `mpicc` may be any MPI's.
        let usual = which::which("mpicc.openmpi").unwrap_or("mpicc".into());
        let mpicc = self.open_mpi_cc.as_ref().unwrap_or(&usual);
        let source = (self.open_mpi_source.as_ref().map(std::path::absolute)).transpose()?;
        let headers = headers::Headers::of(mpicc, source.as_deref());
        let series = headers.map_err(|cause| anyhow!(cause))?.series;
        let mpicc = std::path::absolute(which::which(mpicc)?)?;
        let mut mpiexec = mpicc.with_file_name("mpiexec");
        mpiexec.set_extension(mpicc.extension().unwrap_or_default());
        let programs = Installation { mpicc, mpiexec };
        Ok(OpenMpi {
            programs,
            series,
            source,
        })
    }

    /// It is an error only if an Open MPI that the user has named does not do.
    pub fn install_if_found(&self, prefix: &Path, profile: Profile) -> Result<()> {
        let is_named = self.open_mpi_cc.is_some() || self.open_mpi_source.is_some();
        match self.find() {
            Ok(found) => found.install(prefix, profile)?,
            Err(error) if is_named => return Err(error),
            Err(error) => eprintln!("note: the Open MPI component is left out: {error}"),
        }
        Ok(())
    }
}

impl OpenMpi {
    /// What tells the components' build, and their tests, of this Open MPI.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &PathBuf)> {
        let source = self
            .source
            .iter()
            .map(|it| ("HT_BUILD_OPEN_MPI_SOURCE", it));
        source.chain([("HT_BUILD_OPEN_MPI", &self.programs.mpicc)])
    }

    pub fn build(&self, profile: Profile) -> Result<()> {
        cargo(["build", "--package=ht-openmpi", "--profile", profile.name()])
            .envs(self.variables())
            .run()
    }

    pub fn install(&self, prefix: &Path, profile: Profile) -> Result<()> {
        self.build(profile)?;
        let tree = Tree(prefix);
        let built = profile.directory().join("libmca_btl_ht.so");
        tree.copy(&built, "lib/openmpi/mca_btl_ht.so")?;
        // One file under both names is loaded once, so the pool sees the transport's region.
        tree.link("lib/openmpi/mca_mpool_ht.so", "mca_btl_ht.so")
    }

    /// The value of `mca_base_component_path` that adds the components under `prefix` to Open MPI's.
    pub fn search_path(&self, prefix: &Path) -> Result<OsString> {
        let listing = Command::new(self.programs.mpicc.with_file_name("ompi_info"))
            .args(["--parsable", "--path", "pkglibdir"])
            .read()?;
        let theirs = listing.trim().strip_prefix("path:pkglibdir:");
        let theirs = theirs.context("ompi_info did not say where its components are")?;
        Ok(std::env::join_paths([
            &prefix.join("lib/openmpi"),
            Path::new(theirs),
        ])?)
    }
}
