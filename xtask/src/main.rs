//! Builds, tests, installs and measures HT: `cargo xtask --help`.
//!
//! Each command is a module with an `Args` type and a `run` function.

mod abi;
mod bench;
mod boards;
mod dist;
mod fuzz;
mod install;
mod mpi4py;
mod mpich_abi;
mod open_mpi_tree;
mod peers;
mod prebuilt;
mod run;
mod shell;
mod surface;
mod test;
mod test_host;
mod tools;
mod wheel;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

/// Builds, tests, installs and measures HT.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run an example as a job of several processes
    Run(run::Args),
    /// Lint and test every component
    Test(test::Args),
    /// Run the multi-process tests, with single copy allowed and denied
    TestHost(test_host::Args),
    /// Make a Cargo project for a board
    New(boards::new::Args),
    /// Put an app or a project on a board, or boot it in an emulator
    Flash(boards::flash::Args),
    /// Run the scenarios on emulated boards, and mixed jobs
    TestBoards(boards::test::Args),
    /// Check the flash, static RAM and region use of each board against its budget
    Size(boards::size::Args),
    /// Run a Cargo command for a bare-metal target, building `core` if rustup has not installed it
    Cross(boards::cross::Args),
    /// Measure HT beside Open MPI, MPICH and Intel MPI
    Bench(bench::Args),
    /// Install the launcher, the libraries and the compiler wrappers
    Install(install::Args),
    /// Pack an installed tree as a tarball
    Dist(dist::Args),
    /// Add the ht components to the source of Open MPI
    OpenMpiTree(open_mpi_tree::Args),
    /// Record the public API, symbols, flags and settings in tests/surface
    Surface,
    /// Build mpi4py against HT and run its test suite
    Mpi4py(mpi4py::Args),
    /// Fuzz all that a rank reads from its peers
    Fuzz(fuzz::Args),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Run(args) => run::run(&args),
        Task::Test(args) => test::run(&args),
        Task::TestHost(args) => test_host::run(&args),
        Task::New(args) => boards::new::run(&args),
        Task::Flash(args) => boards::flash::run(&args),
        Task::TestBoards(args) => boards::test::run(&args),
        Task::Size(args) => boards::size::run(&args),
        Task::Cross(args) => boards::cross::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Install(args) => install::run(&args),
        Task::Dist(args) => dist::run(&args),
        Task::OpenMpiTree(args) => open_mpi_tree::run(&args),
        Task::Surface => surface::run(),
        Task::Mpi4py(args) => mpi4py::run(&args),
        Task::Fuzz(args) => fuzz::run(&args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}
