//! The components that put HT inside Open MPI.

#[allow(dead_code, reason = "the paths are for the build script")]
#[path = "../../../ht-host/openmpi/src/opal/headers.rs"]
mod headers;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow};

use super::tree::Tree;
use crate::peers::Installation;
use crate::shell::Run;
use crate::workspace::{Profile, cargo};

/// The Open MPI with this `mpicc`, or else the one on `PATH`, if the component can be built for it.
pub fn find(mpicc: Option<&Path>) -> Result<Installation> {
    // On Debian plain `mpicc` may be any MPI's.
    let usual = which::which("mpicc.openmpi").unwrap_or("mpicc".into());
    let mpicc = mpicc.unwrap_or(&usual);
    headers::Headers::of(mpicc).map_err(|cause| anyhow!(cause))?;
    let mpicc = which::which(mpicc)?;
    let mut mpiexec = mpicc.with_file_name("mpiexec");
    mpiexec.set_extension(mpicc.extension().unwrap_or_default());
    Ok(Installation { mpicc, mpiexec })
}

pub fn build(open_mpi: &Installation, profile: Profile) -> Result<()> {
    cargo(["build", "--package=ht-openmpi", "--profile", profile.name()])
        .env("HT_BUILD_OPEN_MPI", &open_mpi.mpicc)
        .run()
}

/// It is an error only if the Open MPI that `mpicc` names does not do.
pub fn install_if_found(prefix: &Path, mpicc: Option<&Path>, profile: Profile) -> Result<()> {
    match find(mpicc) {
        Ok(found) => install(prefix, &found, profile)?,
        Err(error) if mpicc.is_some() => return Err(error),
        Err(error) => eprintln!("note: the Open MPI component is left out: {error}"),
    }
    Ok(())
}

pub fn install(prefix: &Path, open_mpi: &Installation, profile: Profile) -> Result<()> {
    build(open_mpi, profile)?;
    let tree = Tree(prefix);
    let built = profile.directory().join("libmca_btl_ht.so");
    tree.copy(&built, "lib/openmpi/mca_btl_ht.so")?;
    // One file under both names is loaded once, so the pool sees the transport's region.
    tree.link("lib/openmpi/mca_mpool_ht.so", "mca_btl_ht.so")
}

/// The value of `mca_base_component_path` that adds the components under `prefix` to Open MPI's.
pub fn search_path(prefix: &Path, open_mpi: &Installation) -> Result<OsString> {
    let listing = Command::new(open_mpi.mpicc.with_file_name("ompi_info"))
        .args(["--parsable", "--path", "pkglibdir"])
        .read()?;
    let theirs = listing.trim().strip_prefix("path:pkglibdir:");
    let theirs = theirs.context("ompi_info did not say where its components are")?;
    Ok(std::env::join_paths([
        &prefix.join("lib/openmpi"),
        Path::new(theirs),
    ])?)
}
