//! Jobs with a rank on each of two machines, which are network namespaces, over TCP.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Result, bail};
use rustix::thread::{CpuSet, sched_getaffinity};

use super::contender::{Contender, JOB_SECONDS, ht};
use crate::peers::{self, Peer};
use crate::test::cluster::{isolated, mpiexec};
use crate::tools::FI_PINGPONG;
use crate::workspace::root;

/// What `htrun` hands over to.
static HYDRA: OnceLock<PathBuf> = OnceLock::new();

pub fn prepare(peers: &peers::Args) -> Result<()> {
    FI_PINGPONG.require()?;
    _ = HYDRA.set(mpiexec(Peer::Mpich, peers)?);
    Ok(())
}

pub fn job(contender: &Contender) -> Result<Command> {
    let launcher = match contender {
        Contender::Peer(_, installation) => Some(&installation.mpiexec),
        _ => HYDRA.get(),
    };
    let mut command = isolated(&[], launcher.map(|it| &**it))?;
    command.args([
        "timeout",
        "--foreground",
        "--kill-after=5",
        &JOB_SECONDS.to_string(),
    ]);
    // The machines share their CPUs, so no launcher's binding would keep the ranks apart.
    let allowed = sched_getaffinity(None)?;
    let cores = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)));
    command.envs(
        [
            ("BENCH_CORE_one", cores[0]),
            ("BENCH_CORE_two", cores[cores.len() - 1]),
        ]
        .map(|(name, core)| (name, core.to_string())),
    );
    let scripts = root().join("tests/bench");
    match contender {
        Contender::Ht => command.arg(ht().mpiexec).args(["-H", "one,two"]),
        Contender::Peer(Peer::OpenMpi, installation) => (command.arg(&installation.mpiexec))
            .args([
                "--allow-run-as-root",
                "--bind-to",
                "none",
                "--host",
                "one,two",
            ])
            .args([
                "--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "osc", "^ucx",
            ])
            .args(
                [
                    "BENCH_CORE_one",
                    "BENCH_CORE_two",
                    "BENCH_LINE_FILE",
                    "BENCH_TURN_FILE",
                ]
                .into_iter()
                .flat_map(|it| ["-x", it]),
            ),
        Contender::Peer(Peer::IntelMpi, installation) => {
            let prefix = installation.mpiexec.with_file_name("..");
            (command.arg(&installation.mpiexec))
                .args(["-hosts", "one,two", "-ppn", "1", "-n", "2"])
                .envs([
                    ("I_MPI_FABRICS", "shm:ofi"),
                    ("FI_PROVIDER", "tcp"),
                    ("I_MPI_PIN", "0"),
                ])
                .env("FI_PROVIDER_PATH", prefix.join("lib"))
                .env("I_MPI_ROOT", prefix)
        }
        Contender::Bare => {
            command.arg("sh").arg(scripts.join("fi_pingpong.sh"));
            return Ok(command);
        }
        other => bail!("{} has no rows between machines", other.name()),
    };
    command
        .arg("sh")
        .arg(scripts.join("on_own_core.sh"))
        .arg(contender.program());
    Ok(command)
}
