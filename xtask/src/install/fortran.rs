//! Compiles and installs the Fortran binding.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use ht_mpi_fortran::Reals;

use super::language::FORTRAN;
use super::tree::Tree;
use crate::shell::Run;
use crate::workspace::{Profile, files_with_extension, target_dir};

/// The C library must be in `tree` already.
pub fn install(tree: &Tree, gfortran: &Path, profile: Profile) -> Result<()> {
    eprintln!("building the Fortran binding");
    // Kept, so that a debugger finds the sources.
    let directory = target_dir().join("fortran").join(profile.name());
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    fs::create_dir_all(&directory)?;
    let sources = ht_mpi_fortran::sources();
    for (name, text) in &sources {
        fs::write(directory.join(name), text)?;
    }

    // gfortran compiles the C as well: it knows where its ISO_Fortran_binding.h is.
    for (extension, flags) in [(".f90", "-ffree-line-length-none"), (".c", "-Wall -Wextra")] {
        Command::new(gfortran)
            .args([
                "-c",
                "-fPIC",
                if profile == Profile::Debug {
                    "-g"
                } else {
                    "-O1"
                },
            ])
            .args(flags.split(' '))
            .args(crate::tools::in_ci().then_some("-Werror"))
            .arg("-I")
            .arg(tree.path("include"))
            .args(
                sources
                    .iter()
                    .map(|(name, _)| name)
                    .filter(|name| name.ends_with(extension)),
            )
            .current_dir(&directory)
            .run()?;
    }
    let objects = files_with_extension(&directory, "o")?;
    Command::new(gfortran)
        .args([
            "-shared",
            "-o",
            "libht_fortran.so.1",
            "-Wl,-soname,libht_fortran.so.1",
        ])
        .args([
            "-Wl,--no-undefined",
            "-Wl,-rpath,$ORIGIN",
            "-Wl,--enable-new-dtags",
        ])
        .args(&objects)
        .arg(tree.path("lib/libmpi_abi.so"))
        .args(["-ldl", "-lpthread"])
        .current_dir(&directory)
        .run()?;
    Command::new("ar")
        .args(["rcs", "libht_fortran.a"])
        .args(&objects)
        .current_dir(&directory)
        .run()?;

    for library in ["libht_fortran.so.1", "libht_fortran.a"] {
        tree.copy(&directory.join(library), &format!("lib/{library}"))?;
    }
    tree.link("lib/libht_fortran.so", "libht_fortran.so.1")?;
    tree.link("lib/ht/libht_fortran.so.1", "../libht_fortran.so.1")?;
    for module in ["ht_mpi_types.mod", "mpi.mod", "mpi_f08.mod"] {
        tree.copy(&directory.join(module), &format!("include/{module}"))?;
    }
    tree.write("include/mpif.h", &ht_mpi_fortran::include_file())?;
    for (reals, name) in Reals::PROMOTED {
        install_modules(tree, gfortran, &directory.join(name), reals, name)?;
    }
    FORTRAN.install(tree)
}

/// They differ from the usual ones only in constants, so the same library serves them.
fn install_modules(
    tree: &Tree,
    gfortran: &Path,
    directory: &Path,
    reals: Reals,
    name: &str,
) -> Result<()> {
    fs::create_dir(directory)?;
    for (source, text) in ht_mpi_fortran::modules(reals) {
        fs::write(directory.join(source), text)?;
        Command::new(gfortran)
            .args(["-fsyntax-only", "-ffree-line-length-none", "-I..", source])
            .current_dir(directory)
            .run()?;
        let module = source.replace(".f90", ".mod");
        tree.copy(
            &directory.join(&module),
            &format!("include/{name}/{module}"),
        )?;
    }
    Ok(())
}
