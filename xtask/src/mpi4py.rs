//! `cargo xtask mpi4py`: builds mpi4py against HT and runs its own test suite.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::abi::Library;
use crate::peers;
use crate::shell::Run;
use crate::tools::{Missing, PYTHON};
use crate::workspace::{Profile, root, target_dir};

const VERSION: &str = "4.1.2";

/// It fails with the wheel on MPICH 5 too: the header that the wheel was built with lacks eight types.
const NOT_FOR_WHEEL: [&str; 2] = ["-x", "testGetFortranInfo"];

/// The files that run unless all are asked for: the quick ones of each chapter.
const QUICK: &str = "attributes cco_nb_buf cco_obj cco_obj_inter comm comm_inter comm_topo \
    datatype dynproc environ errhandler errorcode exceptions file grequest group handle info mpiabi \
    mpiapi op p2p_buf_matched p2p_buf_part p2p_obj request rma_nb session spawn status threads win";

#[derive(clap::Args)]
pub struct Args {
    /// Run every file, on an optimised build
    #[arg(long, conflicts_with = "files")]
    full: bool,
    /// The numbers of ranks to run at
    #[arg(short = 'n', long, value_delimiter = ',', default_value = "1,2,3")]
    ranks: Vec<usize>,
    /// Run the same build of mpi4py on MPICH, for comparison
    #[arg(long)]
    on_mpich: bool,
    /// Run mpi4py's own wheel, which is built for MPICH's ABI
    #[arg(long, conflicts_with = "on_mpich")]
    wheel: bool,
    #[command(flatten)]
    peers: peers::Args,
    /// Run only these files, such as `status` for test_status.py
    files: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let mpich = args.on_mpich.then(|| Library::mpich(&args.peers));
    let mpich = mpich.transpose()?;
    let ht = Library::ht(Profile::from_debug_flag(!args.full))?;
    run_suite(
        &ht,
        (args.full, args.wheel),
        &args.ranks,
        &args.files,
        mpich,
    )
}

/// The step of `cargo xtask test`.
pub fn test(full: bool) -> Result<()> {
    let ht = Library::ht(Profile::from_debug_flag(!full))?;
    if !full {
        return run_suite(&ht, (false, false), &[2], &[], None);
    }
    run_suite(&ht, (true, false), &[1, 2, 3], &[], None)?;
    run_suite(&ht, (true, true), &[2], &[], None)
}

/// The whole suite on machines that have uneven numbers of ranks.
pub fn across_machines(hydra: &Path) -> Result<()> {
    let (ht, home) = (Library::ht(Profile::Release)?, target_dir().join("mpi4py"));
    let source = build(&home, &ht)?;
    for (ranks, hosts) in [(3, "one:2,two:1"), (4, "one:1,two:2,three:1")] {
        println!("mpi4py {VERSION}, on {hosts}");
        let job = ht.mpiexec(ranks, 3600);
        (crate::test::cluster::isolated(&[], Some(hydra))?)
            .envs(
                job.get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            )
            .arg(job.get_program())
            .args(job.get_args())
            .args(["-H", hosts])
            .arg(home.join("bin/python"))
            .arg(source.join("test/main.py"))
            .args(["--quiet", "--no-builddir"])
            .current_dir(&home)
            .run()?;
    }
    Ok(())
}

fn run_suite(
    ht: &Library,
    (full, wheel): (bool, bool),
    ranks: &[usize],
    files: &[String],
    other: Option<Library>,
) -> Result<()> {
    let home = target_dir().join("mpi4py");
    let source = build(&home, ht)?;
    let wheel = wheel.then(|| unpack_wheel(&home)).transpose()?;
    let files = match files {
        [] if full => vec![".*"],
        [] => QUICK.split_whitespace().collect(),
        _ => files.iter().map(String::as_str).collect(),
    };
    for &count in ranks {
        let build = if wheel.is_some() {
            "its wheel"
        } else {
            "built from source"
        };
        println!("mpi4py {VERSION}, {build}, ranks: {count}");
        (other.as_ref().unwrap_or(ht).mpiexec(count, 3600))
            .arg(home.join("bin/python"))
            .arg(source.join("test/main.py"))
            .args(["--quiet", "--no-builddir", "-i"])
            .arg(format!("test_({})[.]py", files.join("|")))
            .args(wheel.iter().flat_map(|_| NOT_FOR_WHEEL))
            .envs(wheel.iter().map(|directory| ("PYTHONPATH", directory)))
            .current_dir(&home)
            .run()?;
    }
    // The step `installed` does the same with the wheel.
    if other.is_none() && wheel.is_none() {
        println!("mpi4py's pool of processes, without a launcher");
        (Command::new("timeout").arg("120"))
            .arg(home.join("bin/python"))
            .arg(root().join("tests/prebuilt/pool.py"))
            .env("LD_LIBRARY_PATH", ht.prefix().join("lib"))
            .run()?;
    }
    Ok(())
}

fn pip(home: &Path) -> Command {
    let mut command = Command::new(home.join("bin/pip"));
    command.args(["--quiet", "--disable-pip-version-check"]);
    command
}

/// The directory that holds mpi4py as PyPI's wheel has it.
fn unpack_wheel(home: &Path) -> Result<PathBuf> {
    let directory = home.join("wheel");
    if !directory.exists() {
        pip(home)
            .args(["install", "--only-binary=:all:"])
            .args([&format!("mpi4py=={VERSION}"), "--target"])
            .arg(&directory)
            .run()?;
    }
    Ok(directory)
}

/// Makes `home` a Python environment that has mpi4py, and returns mpi4py's source directory.
/// mpi4py depends only on the ABI, so it is built once.
fn build(home: &Path, ht: &Library) -> Result<PathBuf> {
    let name = format!("mpi4py-{VERSION}");
    let source = home.join(&name);
    let stamp = source.join("installed");
    if stamp.exists() {
        return Ok(source);
    }
    let can_build =
        "import ensurepip, os, sysconfig; os.stat(sysconfig.get_path('include') + '/Python.h')";
    (Command::new(PYTHON.require()?)
        .args(["-c", can_build])
        .read())
    .map_err(|_| Missing::new("Python's venv or its headers", PYTHON.install))?;
    println!("building {name}");
    Command::new(PYTHON.require()?)
        .args(["-m", "venv"])
        .arg(home)
        .run()?;
    let run_pip = |args: &str| {
        pip(home)
            .args(args.split(' '))
            .env("MPICC", ht.mpicc())
            .env("CFLAGS", "-O0 -g0")
            .current_dir(home)
            .run()
    };
    run_pip("install numpy cython setuptools wheel")?;
    run_pip(&format!(
        "download --no-deps --no-binary=:all: --no-build-isolation mpi4py=={VERSION}"
    ))?;
    (Command::new("tar").current_dir(home))
        .args(["-xf", &format!("{name}.tar.gz")])
        .run()?;
    run_pip(&format!("install --no-build-isolation ./{name}"))?;
    fs::write(stamp, "")?;
    Ok(source)
}
