//! Jobs in the cluster of `tests/cluster/isolated.sh`, under each launcher that clusters have.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::suites::{self, WITH_FAULTS, WITHOUT_JOBS};
use crate::peers::{self, Peer};
use crate::shell::Run;
use crate::tools::{IP, Missing, SLURM};
use crate::workspace::{cargo, root};

const TEST: [&str; 3] = ["test", "--package=ht-tests", "--test=cluster"];
const HOSTS: &str = "one:2,two:1,three:1";
/// The tests of the network need no more than one launcher.
const ONLY_UNDER_HYDRA: [&str; 2] = ["--skip=network::", "--skip=other_jobs::"];
const ONLY_OVER_PMI: &str = "--skip=over_pmi::";
const ONLY_IN_SLURM: &str = "--skip=in_slurm::";

/// Its jobs need options for `htrun`. The module `other_jobs` of the cluster's suite stands in.
const DYNAMIC: &[&str] = &["dynamic"];

const ONLY_ON_ONE_MACHINE: [&str; 2] = [
    // A message that has been sent is there at once.
    "--skip=the_first_probe_sees_an_old_message",
    // Its bound is below what libfabric itself takes.
    "--skip=ten_million_sends_to_a_slow_receiver",
];

/// A command on the front end. `htrun` hands over to the launcher beside `mpiexec`.
pub fn isolated(options: &[&str], mpiexec: Option<&Path>) -> Result<Command> {
    IP.require()?;
    let path = env::var_os("PATH").unwrap_or_default();
    let mut command = Command::new("sh");
    (command.arg(root().join("tests/cluster/isolated.sh")))
        .args(options)
        .envs(mpiexec.map(|it| ("HT_TEST_MPIEXEC", it)))
        .env(
            "PATH",
            env::join_paths(
                env::split_paths(&path).chain(mpiexec.map(|it| it.with_file_name(""))),
            )?,
        )
        .current_dir(root());
    Ok(command)
}

pub fn mpiexec(peer: Peer, peers: &peers::Args) -> Result<PathBuf> {
    let missing = || Missing::new(peer.name(), "cargo xtask test cluster --install-peers");
    Ok(peer.find(peers)?.ok_or_else(missing)?.mpiexec)
}

fn require_libfabric() -> Result<()> {
    match Path::new("/usr/include/rdma/fabric.h").exists() {
        true => Ok(()),
        false => Err(Missing::new("libfabric", "sudo apt-get install libfabric-dev").into()),
    }
}

/// Under the launchers of MPICH and Open MPI.
pub fn under_peers(peers: &peers::Args) -> Result<()> {
    require_libfabric()?;
    for (peer, options, spread, skipped) in [
        (Peer::Mpich, "", "-hosts", &[][..]),
        (
            Peer::OpenMpi,
            "--allow-run-as-root --oversubscribe",
            "--bind-to none --host",
            &[ONLY_OVER_PMI, ONLY_UNDER_HYDRA[0], ONLY_UNDER_HYDRA[1]],
        ),
    ] {
        let mut command = isolated(&[], Some(&mpiexec(peer, peers)?))?;
        (with_tests(&mut command, &TEST)?
            .arg(ONLY_IN_SLURM)
            .args(skipped))
        .env(
            "HT_TEST_LAUNCHER",
            format!("\"$HT_TEST_MPIEXEC\" {options}"),
        )
        .env("HT_TEST_SPREAD", format!("{spread} {HOSTS}"))
        .run()?;
    }
    Ok(())
}

pub fn under_slurm() -> Result<()> {
    SLURM.require()?;
    require_libfabric()?;
    if Command::new("id").arg("-u").read()?.trim() != "0" {
        return Err(Missing::new("root, which slurmd needs", "sudo cargo xtask test slurm").into());
    }
    for (protocol, skipped) in [("pmi2", None), ("pmix", Some(ONLY_OVER_PMI))] {
        let mut command = isolated(&["--slurm"], None)?;
        (with_tests(&mut command, &TEST)?
            .args(ONLY_UNDER_HYDRA)
            .args(skipped))
        .env("HT_TEST_LAUNCHER", format!("srun --mpi={protocol}"))
        .env(
            "HT_TEST_SPREAD",
            "--nodelist=one,one,two,three --distribution=arbitrary",
        )
        .env("HT_TEST_ALLOCATE", "salloc -Q -N 3 --ntasks-per-node 2")
        .run()?;
    }
    Ok(())
}

/// The suites of correct programs again, with each job's ranks on two machines and then on three.
pub fn across_machines(peers: &peers::Args) -> Result<()> {
    require_libfabric()?;
    let hydra = mpiexec(Peer::Mpich, peers)?;
    let suites = suites::all_but(&["ht-tests"], &[WITHOUT_JOBS, WITH_FAULTS, DYNAMIC])?;
    let test: Vec<_> = (["test", "--no-fail-fast"].into_iter())
        .chain(suites.iter().map(String::as_str))
        .collect();
    for machines in ["2", "3"] {
        let mut command = isolated(&[], Some(&hydra))?;
        (with_tests(&mut command, &test)?.args(ONLY_ON_ONE_MACHINE))
            .env("HT_TEST_MACHINES", machines)
            .run()?;
    }
    crate::mpi4py::across_machines(&hydra)
}

/// Has `command` run the tests that these arguments for Cargo name. The next arguments are theirs.
fn with_tests<'a>(command: &'a mut Command, arguments: &[&str]) -> Result<&'a mut Command> {
    // The cluster cannot fetch crates.
    let mut test = cargo(arguments.iter().copied());
    test.arg("--no-run").run()?;
    (test.get_envs()).for_each(|(removed, _)| _ = command.env_remove(removed));
    Ok(command.arg(test.get_program()).args(arguments).arg("--"))
}
