//! How each library's benchmark is built and started.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use rustix::thread::{CpuSet, sched_getaffinity};

use super::rows::Row;
use crate::install::open_mpi::OpenMpi;
use crate::peers::{Installation, Peer};
use crate::shell::Run;
use crate::workspace::{Profile, files_with_extension, root, target_dir};
use crate::{install, tools};

/// A job that takes longer is stopped, and its current row has failed.
pub const JOB_SECONDS: u32 = 300;

/// A column of the table.
pub enum Contender {
    Ht,
    Peer(Peer, Installation),
    /// Two processes and no library.
    Bare,
    /// One of two transports in the same Open MPI.
    Inside(Btl, OpenMpi),
}

#[derive(Clone, Copy)]
pub enum Btl {
    Ht,
    /// Open MPI's own shared memory.
    Sm,
}

pub fn directory() -> PathBuf {
    target_dir().join("bench")
}

pub fn ht() -> Installation {
    Installation::under(&directory().join("ht"))
}

fn program_for(peer: Peer) -> PathBuf {
    directory().join(format!("bench-{}", peer.package()))
}

impl Contender {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ht => "HT",
            Self::Peer(peer, _) => peer.name(),
            Self::Bare => "Bare",
            Self::Inside(Btl::Ht, _) => "ht",
            Self::Inside(Btl::Sm, open_mpi) if open_mpi.series == "4.1" => "vader",
            Self::Inside(Btl::Sm, _) => "sm",
        }
    }

    /// Whether HT's ratios are taken against it.
    pub fn is_peer(&self) -> bool {
        matches!(self, Self::Peer(..) | Self::Inside(Btl::Sm, _))
    }

    pub fn runs(&self, row: &Row) -> bool {
        match self {
            Self::Ht => true,
            Self::Inside(..) => !row.rust,
            // It never yields its core, so each step of such a row would take a time slice.
            Self::Peer(Peer::Mpich, _) if row.call.is_some() && row.cores.is_some() => false,
            // conda-forge's build cannot open its endpoint there.
            Self::Peer(Peer::Mpich, _) if row.network => false,
            Self::Peer(..) => row.is_for_peers(),
            Self::Bare => row.bare,
        }
    }

    pub fn program(&self) -> PathBuf {
        match self {
            Self::Ht => directory().join("bench-ht"),
            Self::Peer(peer, _) => program_for(*peer),
            Self::Bare => directory().join("bare"),
            Self::Inside(..) => directory().join(format!("bench-btl-{}", self.name())),
        }
    }

    /// The library and its version.
    pub fn version(&self) -> Result<String> {
        let mpiexec = match self {
            Self::Ht => return Ok(format!("HT {}", env!("CARGO_PKG_VERSION"))),
            Self::Bare => return Ok("no library".to_owned()),
            Self::Peer(_, programs) | Self::Inside(_, OpenMpi { programs, .. }) => {
                &programs.mpiexec
            }
        };
        let text = Command::new(mpiexec).arg("--version").read()?;
        let number = text
            .split_whitespace()
            .find(|word| word.starts_with(char::is_numeric));
        let place = if matches!(self, Self::Inside(..)) {
            " in Open MPI"
        } else {
            ""
        };
        Ok(format!(
            "{}{place} {}",
            self.name(),
            number.unwrap_or_default()
        ))
    }

    pub fn build(&self, rows: &[Row]) -> Result<()> {
        eprintln!("building for {}", self.name());
        fs::create_dir_all(directory())?;
        let sources = root().join("tests/bench");
        let cc = tools::CC.require()?;
        if let Self::Inside(Btl::Ht, open_mpi) = self {
            open_mpi.install(&directory().join("ht"), Profile::Release)?;
        }
        if rows.iter().any(|row| !row.single_copy) {
            Profile::Debug.build(["--package=ht-tests", "--bin=without-single-copy"])?;
        }
        let (compiler, sources) = match self {
            Self::Bare => (cc.clone(), vec![sources.join("bare.c")]),
            Self::Peer(_, programs) | Self::Inside(_, OpenMpi { programs, .. }) => (
                programs.mpicc.clone(),
                files_with_extension(&sources.join("mpi"), "c")?,
            ),
            Self::Ht => {
                install::for_c(&directory().join("ht"), Profile::Release)?;
                if rows.iter().any(|row| row.rust) {
                    Profile::Release.build(["--package=ht-tests", "--example=safe_api"])?;
                    Command::new(&cc)
                        .args(["-std=gnu11", "-O2", "-shared", "-fPIC", "-x", "c"])
                        .arg(sources.join("line_cost.h"))
                        .arg("-o")
                        .arg(target_dir().join("release/examples/safe_api.so"))
                        .run()?;
                }
                (ht().mpicc, files_with_extension(&sources.join("mpi"), "c")?)
            }
        };
        Command::new(&compiler)
            // Some builds of MPICH add no run path of their own.
            .env("LD_RUN_PATH", compiler.with_file_name("../lib"))
            .envs(["HT_CC", "OMPI_CC", "MPICH_CC", "I_MPI_CC"].map(|name| (name, &cc)))
            .env("I_MPI_ROOT", compiler.with_file_name(".."))
            .args(["-std=gnu11", "-O2", "-g", "-Wall", "-Wextra", "-Werror"])
            .args(sources)
            .args(["-lm", "-pthread", "-o"])
            .arg(self.program())
            .run()
    }

    /// The command that starts the benchmark in a job of the shape that `row` asks for.
    pub fn job(&self, row: &Row) -> Result<Command> {
        if row.network {
            return super::network::job(self);
        }
        let allowed = sched_getaffinity(None)?;
        let cores = row.cores.unwrap_or(u32::MAX).min(allowed.count());
        let mut command = Command::new("timeout");
        command.args(["--foreground", "--kill-after=5", &JOB_SECONDS.to_string()]);
        if cores < allowed.count() {
            let first = (0..CpuSet::MAX_CPU)
                .filter(|&core| allowed.is_set(core))
                .take(cores as usize);
            let list = first
                .map(|core| core.to_string())
                .collect::<Vec<_>>()
                .join(",");
            command.args(["taskset", "--cpu-list", &list]);
        }
        if !row.single_copy {
            command.arg(target_dir().join("debug/without-single-copy"));
        }
        let ranks = ["-n".to_owned(), row.ranks.to_string()];
        match self {
            Self::Ht => command.arg(ht().mpiexec).args(ranks),
            Self::Peer(peer, installation) => {
                // Intel's launcher finds its own programs by these.
                let bin = installation.mpiexec.with_file_name("");
                let path = env::var_os("PATH").unwrap_or_default();
                let path = env::join_paths(env::split_paths(&path).chain([bin.clone()]))?;
                command.env("I_MPI_ROOT", bin.join("..")).env("PATH", path);
                command.arg(&installation.mpiexec).args(ranks);
                configure(*peer, &mut command, row, cores)
            }
            Self::Inside(_, open_mpi) => {
                command.arg(&open_mpi.programs.mpiexec).args(ranks);
                let path = open_mpi.search_path(&directory().join("ht"))?;
                configure(Peer::OpenMpi, &mut command, row, cores)
                    .env("OMPI_MCA_btl", format!("self,{}", self.name()))
                    .env("OMPI_MCA_opal_mca_base_component_path", path)
            }
            Self::Bare => &mut command,
        }
        .arg(if row.rust {
            target_dir().join("release/examples/safe_api")
        } else if row.mpich_abi {
            program_for(Peer::Mpich)
        } else {
            self.program()
        });
        Ok(command)
    }
}

/// Has a peer use shared memory and no network, with a core for each rank if they fit. Open MPI
/// and Intel MPI reach spawned ranks only over a network, and get the loopback device for that.
fn configure<'a>(peer: Peer, command: &'a mut Command, row: &Row, cores: u32) -> &'a mut Command {
    let fits = row.ranks <= cores && !row.spawns();
    let binding = if fits { "core" } else { "none" };
    match peer {
        Peer::OpenMpi => {
            // Told how many cores there are, it yields when the ranks outnumber them.
            command
                .args([
                    "--allow-run-as-root",
                    "--oversubscribe",
                    "--bind-to",
                    binding,
                ])
                .args(["--host", &format!("localhost:{cores}")])
                .envs([
                    ("OMPI_MCA_pml", "ob1"),
                    // Versions 4 and 5 both know their shared-memory transport by this name.
                    ("OMPI_MCA_btl", "self,vader"),
                    ("OMPI_MCA_osc", "^ucx"),
                    ("OMPI_MCA_oob_tcp_if_include", "lo"),
                ]);
            if row.spawns() {
                command.envs([
                    ("OMPI_MCA_btl", "self,vader,tcp"),
                    ("OMPI_MCA_btl_tcp_if_include", "lo"),
                ]);
            }
            if !row.single_copy {
                command.envs([
                    ("OMPI_MCA_smsc", "^cma"),
                    ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
                ]);
            }
        }
        Peer::Mpich => {
            command
                .args(["-launcher", "fork"])
                .envs([("UCX_TLS", "self,sm"), ("FI_PROVIDER", "shm")]);
            // It binds nothing by itself, and fails to spawn if it is told so.
            if fits {
                command.args(["-bind-to", binding]);
            }
            if !row.single_copy {
                command.envs([
                    ("UCX_TLS", "self,posix,sysv"),
                    ("FI_SHM_DISABLE_CMA", "1"),
                    ("MPIR_CVAR_CH4_CMA_ENABLE", "0"),
                ]);
            }
        }
        Peer::IntelMpi => {
            command.args(["-hosts", "127.0.0.1"]).envs([
                ("I_MPI_FABRICS", "shm"),
                ("I_MPI_HYDRA_BOOTSTRAP", "fork"),
                ("I_MPI_HYDRA_IFACE", "lo"),
                ("I_MPI_PIN", if fits { "1" } else { "0" }),
            ]);
            if row.spawns() {
                command.envs([
                    ("I_MPI_FABRICS", "shm:ofi"),
                    ("FI_PROVIDER", "tcp"),
                    ("FI_TCP_IFACE", "lo"),
                ]);
            }
        }
    }
    command
}
