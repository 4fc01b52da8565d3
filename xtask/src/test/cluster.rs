//! The tests in `tests/tests/cluster`, under each launcher that clusters have.

use std::process::Command;

use anyhow::Result;

use crate::peers::{self, Peer};
use crate::shell::Run;
use crate::tools::{IP, Missing, SLURM};
use crate::workspace::{cargo, root};

const TEST: [&str; 3] = ["test", "--package=ht-tests", "--test=cluster"];

#[derive(PartialEq)]
enum Protocol {
    Pmi,
    Pmix,
}

/// Under the launchers of MPICH and Open MPI.
pub fn under_peers(peers: &peers::Args) -> Result<()> {
    let open_mpi = "--allow-run-as-root --oversubscribe";
    for (peer, options, protocol) in [
        (Peer::Mpich, "-launcher fork", Protocol::Pmi),
        (Peer::OpenMpi, open_mpi, Protocol::Pmix),
    ] {
        let missing = || Missing::new(peer.name(), "cargo xtask test cluster --install-peers");
        let mpiexec = peer.find(peers)?.ok_or_else(missing)?.mpiexec;
        let launcher = format!("\"$HT_TEST_MPIEXEC\" {options}");
        (command(&[], &launcher, protocol)?.env("HT_TEST_MPIEXEC", mpiexec)).run()?;
    }
    Ok(())
}

pub fn under_slurm() -> Result<()> {
    SLURM.require()?;
    if Command::new("id").arg("-u").read()?.trim() != "0" {
        return Err(Missing::new("root, which slurmd needs", "sudo cargo xtask test slurm").into());
    }
    command(&["--slurm"], "srun --mpi=pmi2", Protocol::Pmi)?.run()?;
    command(&["--slurm"], "srun --mpi=pmix", Protocol::Pmix)?.run()
}

fn command(options: &[&str], launcher: &str, protocol: Protocol) -> Result<Command> {
    IP.require()?;
    // The isolated machine cannot fetch crates.
    let mut test = cargo(TEST);
    test.arg("--no-run").run()?;
    let mut command = Command::new("sh");
    (command.arg(root().join("tests/cluster/isolated.sh")))
        .args(options)
        .arg(test.get_program())
        .args(TEST)
        .arg("--")
        .args((protocol == Protocol::Pmix).then_some("--skip=over_pmi"))
        .env("HT_TEST_LAUNCHER", launcher)
        .current_dir(root());
    (test.get_envs()).for_each(|(removed, _)| _ = command.env_remove(removed));
    Ok(command)
}
