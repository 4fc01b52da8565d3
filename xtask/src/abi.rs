//! Checks HT against MPICH's implementation of the standard ABI.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::install;
use crate::peers::{self, Peer};
use crate::shell::Run;
use crate::tools::{CC, Missing};
use crate::workspace::{Profile, root, target_dir};

/// The programs of `tests/c` that each library's wrapper builds and the other library runs.
const PROGRAMS: [&str; 2] = ["p2p", "requests"];

/// An installation that offers the standard ABI.
pub enum Library {
    Ht(PathBuf),
    Mpich(PathBuf),
}

impl Library {
    /// This checkout, installed under the build directory.
    pub fn ht(profile: Profile) -> Result<Self> {
        let prefix = target_dir().join("abi").join(profile.name());
        install::for_c(&prefix, profile)?;
        Ok(Self::Ht(prefix))
    }

    pub fn mpich(peers: &peers::Args) -> Result<Self> {
        let found = Peer::Mpich.find(peers)?;
        let prefix = found.and_then(|found| Some(found.mpicc.ancestors().nth(2)?.to_owned()));
        let prefix = prefix.filter(|prefix| prefix.join("bin/mpicc_abi").exists());
        let missing = || Missing::new("MPICH 5", "cargo xtask test abi --install-peers");
        Ok(Self::Mpich(prefix.ok_or_else(missing)?))
    }

    pub fn prefix(&self) -> &Path {
        let (Self::Ht(prefix) | Self::Mpich(prefix)) = self;
        prefix
    }

    /// Starts a program as users would: nothing says where HT's libraries are.
    pub fn htrun(&self, ranks: usize, seconds: u32) -> Command {
        let mut command = self.mpiexec(ranks, seconds);
        command.env_remove("LD_LIBRARY_PATH");
        command
    }

    /// The C compiler wrapper.
    pub fn mpicc(&self) -> PathBuf {
        match self {
            Self::Ht(prefix) => prefix.join("bin/mpicc"),
            Self::Mpich(prefix) => prefix.join("bin/mpicc_abi"),
        }
    }

    /// Starts a program on this library, whichever it was built with.
    pub fn mpiexec(&self, ranks: usize, seconds: u32) -> Command {
        let prefix = self.prefix();
        let mut command = Command::new(prefix.join("bin/mpiexec"));
        match self {
            Self::Ht(_) => command.arg(format!("--timeout={seconds}")),
            Self::Mpich(_) => command
                .args(["-launcher", "fork"])
                .envs([("UCX_TLS", "self,sm"), ("FI_PROVIDER", "shm")])
                .env("MPIEXEC_TIMEOUT", seconds.to_string()),
        };
        command
            .env("LD_LIBRARY_PATH", prefix.join("lib"))
            .args(["-n", &ranks.to_string()]);
        command
    }

    fn compile(&self, source: &Path, program: &Path) -> Result<()> {
        Command::new(self.mpicc())
            .env("MPICH_CC", CC.require()?)
            .arg(source)
            .arg("-o")
            .arg(program)
            .run()
    }
}

pub fn test(peers: &peers::Args) -> Result<()> {
    let mpich = Library::mpich(peers)?;
    let ht = Library::ht(Profile::Debug)?;
    let scratch = tempfile::tempdir()?;
    compare_headers(&ht, &mpich, scratch.path())?;
    for name in PROGRAMS {
        let program = scratch.path().join(name);
        for (builder, runner) in [(&mpich, &ht), (&ht, &mpich)] {
            builder.compile(&root().join(format!("tests/c/{name}.c")), &program)?;
            runner.mpiexec(2, 120).arg(&program).run()?;
        }
        println!("{name}: runs on each library when built with the other");
    }
    Ok(())
}

fn compare_headers(ht: &Library, mpich: &Library, scratch: &Path) -> Result<()> {
    let theirs = fs::read_to_string(mpich.prefix().join("include/mpi_abi.h"))?;
    let constants = constant_names(&theirs);
    let in_table = ht_mpi_api::api().constants.iter().map(|c| c.name.as_str());
    let in_table: BTreeSet<_> = in_table.collect();
    let unshared: Vec<_> = constants.symmetric_difference(&in_table).collect();
    ensure!(unshared.is_empty(), "in only one header: {unshared:?}");

    // A declaration may be repeated only with the same types.
    let is_declaration = |line: &&str| line.contains(");") && !line.contains("MPIX_");
    let declarations: Vec<_> = theirs.lines().filter(is_declaration).collect();
    let shown: String = constants.iter().map(|c| format!("SHOW({c});\n")).collect();
    let source = scratch.join("facts.c");
    let text = include_str!("abi_facts.c")
        .replace("/* DECLARATIONS */", &declarations.join("\n"))
        .replace("/* CONSTANTS */", &shown);
    fs::write(&source, text)?;

    let facts = |library: &Library| {
        let program = scratch.join("facts");
        library.compile(&source, &program)?;
        library.mpiexec(1, 60).arg(program).read()
    };
    let (ours, theirs) = (facts(ht)?, facts(mpich)?);
    ensure!(
        ours.lines().count() > constants.len(),
        "too few facts: {ours}"
    );
    for (our_line, their_line) in ours.lines().zip(theirs.lines()) {
        ensure!(
            our_line == their_line,
            "HT has {our_line}; MPICH has {their_line}"
        );
    }
    ensure!(ours == theirs, "one header gave more facts than the other");
    println!(
        "{} constants, {} declarations and the layouts agree with MPICH's",
        constants.len(),
        declarations.len()
    );
    Ok(())
}

/// The macros and enumerators of MPICH's header, less those that only help to write it.
fn constant_names(header: &str) -> BTreeSet<&str> {
    let lines = header
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>());
    let names = lines.filter_map(|words| match words[..] {
        ["#define", name, _, ..] | [name, "=", ..] => Some(name),
        _ => None,
    });
    let is_constant = |name: &&str| name.starts_with("MPI_") && !name.contains(char::is_lowercase);
    names.filter(is_constant).collect()
}
