//! Checks MPICH's own ABI: against its header, and with programs that its wrappers have built.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::abi::Library;
use crate::peers;
use crate::shell::Run;
use crate::test::suites::{self, ONLY_RUST, WITHOUT_JOBS};
use crate::tools::{CC, CXX, GFORTRAN};
use crate::workspace::{Profile, cargo, root};

/// It makes its program from the prototypes of the standard ABI.
const NULL_POINTERS: &[&str] = &["null_pointers"];
/// The suites that run only with `--full`.
const LONG: &[&str] = &[
    "collectives",
    "dynamic",
    "launcher",
    "observed",
    "one_sided",
    "p2p",
];

pub fn test(peers: &peers::Args, full: bool) -> Result<()> {
    let (mpich, ht) = (Library::mpich(peers)?, Library::ht(Profile::Debug)?);
    let scratch = tempfile::tempdir()?;
    let program = scratch.path().join("program");
    let compilers = [
        ("MPICH_CC", CC.require()?),
        ("MPICH_CXX", CXX.require()?),
        ("MPICH_FC", GFORTRAN.require()?),
    ];
    // Each program gets a run path to the real MPICH.
    let build = |wrapper: &str, source: &Path, flags: &[&str]| {
        Command::new(mpich.prefix().join("bin").join(wrapper))
            .envs(compilers.clone())
            .env("LD_RUN_PATH", mpich.prefix().join("lib"))
            .arg(source)
            .args(flags)
            .args(["-Wl,--disable-new-dtags", "-lm", "-pthread", "-o"])
            .arg(&program)
            .current_dir(&scratch)
            .read()
    };

    let facts = scratch.path().join("facts.c");
    fs::write(&facts, facts_source())?;
    build("mpicc", &facts, &["-Wno-array-parameter"])?;
    print!("{}", ht.htrun(1, 60).arg(&program).read()?);

    for (wrapper, name, flags) in [
        (
            "mpifort",
            "callbacks.f90",
            &["-fallow-argument-mismatch"][..],
        ),
        ("mpicxx", "callbacks.cpp", &[]),
    ] {
        build(wrapper, &root().join("tests/prebuilt").join(name), flags)?;
        ht.htrun(3, 60).arg(&program).read()?;
        println!("{name}: passes over MPICH's own library for its language");
    }
    let left_out = [
        WITHOUT_JOBS,
        ONLY_RUST,
        NULL_POINTERS,
        if full { &[] } else { LONG },
    ];
    cargo(["test", "--no-fail-fast"])
        .args(suites::all_but(&["ht-tests"], &left_out)?)
        .env("HT_TEST_MPICH_HEADER", mpich.prefix().join("include"))
        .env("HT_TEST_MPICH_ABI", ht.prefix().join("lib/ht"))
        .run()
}

/// A program that fails to compile or to run unless MPICH's header agrees with what HT assumes.
fn facts_source() -> String {
    let api = ht_mpi_api::api();
    // MPICH has no large-count form of these.
    let is_in_mpich = |name: &str| !matches!(name, "MPI_Psend_init_c" | "MPI_Precv_init_c");
    let functions = api.functions.iter().filter(|it| is_in_mpich(&it.name));
    let declarations: String = functions
        .map(|it| ht_mpi_mpich::prototype(it) + ";\n")
        .collect();

    let converted = ht_mpi_mpich::constants();
    let converted = converted.iter().map(|it| {
        (
            format!("MPI_{}", it.name).replace("MPI_MPIX_", "MPIX_"),
            it.value.into(),
        )
    });
    let mut values: Vec<(String, i64)> = converted.collect();
    for constant in &api.constants {
        if !is_exempt(&constant.name) && values.iter().all(|(name, _)| *name != constant.name) {
            values.push((constant.name.clone(), constant.value));
        }
    }
    let checks = values
        .iter()
        .map(|(name, value)| format!("EXPECT({name}, {value});\n"));
    include_str!("mpich_abi_facts.c")
        .replace("/* DECLARATIONS */", &declarations)
        .replace("/* CONSTANTS */", &checks.collect::<String>())
}

/// Constants that differ and need no conversion: they are other names for converted ones, or
/// addresses in the library, or never reach it.
fn is_exempt(name: &str) -> bool {
    let others = "LONG_LONG_INT C_COMPLEX UNWEIGHTED WEIGHTS_EMPTY T_PVAR_ALL_HANDLES BSEND_OVERHEAD \
        ABI_VERSION ABI_SUBVERSION F_STATUS_SIZE F_SOURCE F_TAG F_ERROR";
    name.ends_with("DUP_FN") || others.split_whitespace().any(|it| name[4..] == *it)
}
