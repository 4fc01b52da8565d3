//! The steps of `cargo xtask test`, in the order in which they run.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::Args;
use crate::shell::Run;
use crate::workspace::{Profile, cargo, files_with_extension, root, target_dir};
use crate::{bench, dist};
use crate::{boards, test_host, tools};

/// One check. If it fails with [`tools::Missing`] it is skipped, except in CI.
pub struct Step {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&Args) -> Result<()>,
}

impl Step {
    /// Whether it runs only with `--full`, or by name.
    pub fn is_long(&self) -> bool {
        self.about.ends_with("(long)")
    }
}

pub const STEPS: &[Step] = &[
    Step {
        name: "fmt",
        about: "rustfmt",
        run: |_| tools::lints().and_then(|()| cargo(["fmt", "--all", "--check"]).run()),
    },
    Step {
        name: "clippy",
        about: "Clippy, tests included",
        run: |_| {
            tools::lints().and_then(|()| {
                cargo(["clippy", "--workspace", "--all-targets", "--", "-Dwarnings"]).run()
            })
        },
    },
    Step {
        name: "doc",
        about: "the API documentation builds without a warning",
        run: doc,
    },
    Step {
        name: "bare",
        about: "the libraries compile for thumbv6m and riscv32imc, with no allocator",
        run: |_| boards::cross::check_libraries(),
    },
    Step {
        name: "features",
        about: "ht-mpi compiles with each of its features alone",
        run: features,
    },
    Step {
        name: "shellcheck",
        about: "the shell scripts",
        run: shellcheck,
    },
    Step {
        name: "pyflakes",
        about: "the Python scripts",
        run: |_| {
            Command::new(tools::PYFLAKES.require()?)
                .args(files_with_extension(root(), "py")?)
                .run()
        },
    },
    Step {
        name: "unit",
        about: "each crate's own tests and documentation examples",
        run: unit,
    },
    Step {
        name: "loom",
        about: "the lock-free protocols, in every interleaving",
        run: loom,
    },
    Step {
        name: "host",
        about: "jobs of several processes, with single copy allowed and denied",
        run: host,
    },
    Step {
        name: "opencl",
        about: "OpenCL buffers as message and window memory, on PoCL",
        run: opencl,
    },
    Step {
        name: "checked",
        about: "the tests of correct programs under --check (long)",
        run: |_| super::checked::run(),
    },
    Step {
        name: "asan",
        about: "the C tests and injected faults under AddressSanitizer (long)",
        run: |_| super::sanitizers::address(),
    },
    Step {
        name: "tsan",
        about: "ranks as threads under ThreadSanitizer (long)",
        run: |_| super::sanitizers::thread(),
    },
    Step {
        name: "cramped",
        about: "the host tests as an ordinary user, on one core, with a small /dev/shm (long)",
        run: |_| super::machines::cramped(),
    },
    Step {
        name: "aarch64",
        about: "the libraries' tests for 64-bit Arm, under qemu-user (long)",
        run: |_| super::machines::emulated(&super::machines::AARCH64),
    },
    Step {
        name: "armv7",
        about: "the libraries' tests for 32-bit Arm, under qemu-user (long)",
        run: |_| super::machines::emulated(&super::machines::ARMV7),
    },
    Step {
        name: "packages",
        about: "a job with Cargo alone, from the Git URL and from the crates' archives (long)",
        run: |_| super::packages::test(),
    },
    Step {
        name: "surface",
        about: "the API, symbols, flags and settings are those in tests/surface",
        run: |_| crate::surface::test(),
    },
    Step {
        name: "boards-lint",
        about: "rustfmt and Clippy for the boards",
        run: |_| {
            tools::lints()?;
            boards::test::lint()?;
            boards::c_firmware::lint()
        },
    },
    Step {
        name: "boards",
        about: "emulated boards, mixed jobs and outside firmware",
        run: |args| {
            boards::test::run(&boards::test::Args {
                full: args.full,
                filters: Vec::new(),
            })
        },
    },
    Step {
        name: "size",
        about: "flash, static RAM and region use against their budgets",
        run: |_| boards::size::run(&Default::default()),
    },
    Step {
        name: "round-trip",
        about: "the instructions of a round trip on the emulated RP2040",
        run: |_| boards::round_trip::check(),
    },
    Step {
        name: "abi",
        about: "mpi.h agrees with MPICH's, and each runs the other's programs",
        run: |args| crate::abi::test(&args.peers),
    },
    Step {
        name: "mpich-abi",
        about: "MPICH's ABI agrees with its header, and the C tests pass through it",
        run: |args| crate::mpich_abi::test(&args.peers, args.full),
    },
    Step {
        name: "cluster",
        about: "jobs that the launchers of MPICH and Open MPI start, and faults of the network",
        run: |args| super::cluster::under_peers(&args.peers),
    },
    Step {
        name: "slurm",
        about: "jobs that Slurm starts, by PMI and by PMIx (long)",
        run: |_| super::cluster::under_slurm(),
    },
    Step {
        name: "machines",
        about: "the scenarios, the C tests and mpi4py's suite on two and three machines (long)",
        run: |args| super::cluster::across_machines(&args.peers),
    },
    Step {
        name: "open-mpi-5",
        about: "the component's tests and benchmark in conda-forge's Open MPI 5 (long)",
        run: |args| super::open_mpi::version_5(&args.peers),
    },
    Step {
        name: "in-tree",
        about: "the component's tests in Open MPI 4.1 and 5.0, built with it from source (long)",
        run: |args| super::open_mpi::in_tree(&args.peers),
    },
    Step {
        name: "prebuilt",
        about: "conda-forge's h5py and petsc4py, and Intel's benchmarks, as they come (long)",
        run: |args| crate::prebuilt::test(&args.peers),
    },
    Step {
        name: "mpi4py",
        about: "mpi4py's own test suite; with --full, all of it and through both ABIs",
        run: |args| crate::mpi4py::test(args.full),
    },
    Step {
        name: "installed",
        about: "the tarball and the wheel: wrappers, pkg-config, CMake, Fortran and Python",
        run: installed,
    },
    Step {
        name: "bench",
        about: "every kernel of the benchmark gives the right data",
        run: |_| bench::check(),
    },
    Step {
        name: "instructions",
        about: "the instruction counts of small messages, puts and growing tables",
        run: |_| bench::instructions::check(),
    },
];

fn doc(_: &Args) -> Result<()> {
    cargo(["doc", "--workspace", "--no-deps", "--exclude=xtask"])
        .env("RUSTDOCFLAGS", "-Dwarnings")
        .run()
}

fn features(_: &Args) -> Result<()> {
    let manifest: toml::Table = fs::read_to_string(root().join("ht-mpi/Cargo.toml"))?.parse()?;
    let features = manifest["features"]
        .as_table()
        .into_iter()
        .flat_map(|it| it.keys());
    // Every other step builds these.
    let mut features = features.filter(|name| !["default", "host"].contains(&name.as_str()));
    features.try_for_each(|feature| {
        cargo(["check", "--package=ht-mpi", "--no-default-features"])
            .args(["--features", feature])
            .run()
    })
}

fn shellcheck(_: &Args) -> Result<()> {
    Command::new(tools::SHELLCHECK.require()?)
        .arg(root().join(".ci/run"))
        .args(files_with_extension(root(), "sh")?)
        .run()
}

fn unit(args: &Args) -> Result<()> {
    cargo([
        "test",
        "--workspace",
        "--exclude=ht-tests",
        "--exclude=ht-mpi-opencl",
        "--no-fail-fast",
        "--",
    ])
    .args(args.full.then_some("--include-ignored"))
    .run()
}

fn loom(_: &Args) -> Result<()> {
    // Other flags would evict the ordinary build from a shared directory.
    cargo([
        "test",
        "--package=ht-core",
        "--package=ht-mpi",
        "--lib",
        "loom",
    ])
    .env("CARGO_TARGET_DIR", target_dir().join("loom"))
    .env("RUSTFLAGS", "--cfg loom")
    .run()
}

fn host(args: &Args) -> Result<()> {
    test_host::run(&test_host::Args {
        full: args.full,
        filters: Vec::new(),
    })
}

fn opencl(_: &Args) -> Result<()> {
    if !Path::new("/etc/OpenCL/vendors/pocl.icd").exists() {
        let install = "sudo apt-get install pocl-opencl-icd";
        return Err(tools::Missing::new("PoCL", install).into());
    }
    cargo(["test", "--package=ht-mpi-opencl"]).run()?;
    for (ranks, path) in [(2, None), (3, Some("staged"))] {
        let job = crate::run::job("opencl_halo", ranks, Profile::Debug)?;
        Command::new(job.get_program())
            .args(["--timeout", "300"])
            .args(job.get_args())
            .args(path)
            .run()?;
    }
    Ok(())
}

fn installed(_: &Args) -> Result<()> {
    for tool in [tools::GFORTRAN, tools::CXX, tools::CMAKE, tools::PKG_CONFIG] {
        tool.require()?;
    }
    tools::PYTHON.require()?;
    let packages = dist::pack(Profile::Release)?;
    cargo(["test", "--package=ht-tests", "--test=installed"])
        .env("HT_TEST_TARBALL", packages.tarball)
        .env("HT_TEST_WHEEL", packages.wheel)
        .run()
}
