//! Starting ranks on Linux.

use std::vec::Vec;

use ht_host::internal::launch::{Job, Program};
use ht_host::{Host, Options};

use crate::{Mpi, Result, observe, ops};

/// Joins the job that `htrun` started, or makes a job of one.
pub fn init() -> Result<Mpi> {
    init_with(Options::default())
}

/// Like [`init`], with settings from the program, which `HT_*` variables override.
///
/// ```
/// let mut options = ht_mpi::Options::default();
/// options.set("window_size", "64 KiB")?;
/// let mpi = ht_mpi::init_with(options)?;
/// assert!(mpi.allocate::<u8>(1 << 10).is_ok() && mpi.allocate::<u8>(1 << 20).is_err());
/// # Ok::<(), ht_mpi::Error>(())
/// ```
pub fn init_with(options: Options) -> Result<Mpi> {
    Mpi::on_host(ht_host::join_with(options)?)
}

/// [`init_with`] under an executor. Only a job with boards has ranks to wait for; a spawned one
/// blocks until it has met its parent.
pub async fn init_async(options: Options) -> Result<Mpi> {
    let host = ht_host::join_with(options)?;
    let engine = observe::unconnected(host, observe::Binding::Rust);
    Mpi::connect_async(engine).await?.with_parent()
}

/// Runs `body` on `ranks` threads, each a rank, and returns their results in order, or the
/// first failure.
///
/// ```
/// let ranks = ht_mpi::run_threads(3, |mpi| Ok(mpi.world().rank()))?;
/// assert_eq!(ranks, [0, 1, 2]);
/// # Ok::<(), ht_mpi::Error>(())
/// ```
pub fn run_threads<T: Send + 'static>(
    ranks: usize,
    body: impl Fn(&Mpi) -> Result<T> + Send + Sync + 'static,
) -> Result<Vec<T>> {
    ht_host::run_threads(ranks, Options::default(), move |host| {
        run(Mpi::on_host(host)?, &body)
    })
}

/// Runs `body` in `ranks` child processes, and waits for them. Each child is this program again,
/// with the same arguments: it runs up to this call, runs `body`, and exits. Under `htrun` the
/// launcher's processes are the ranks, and `ranks` is not used.
pub fn run_processes(ranks: usize, body: impl FnOnce(&Mpi) -> Result<()>) -> Result<()> {
    if !ht_host::is_launched() {
        let program = Program::current(ranks)?.args(std::env::args_os().skip(1));
        return Ok(Job::new([program]).run()?.into_result()?);
    }
    let outcome = init().and_then(|mpi| run(mpi, body));
    if let Err(error) = outcome {
        std::eprintln!("Error: {error:?}");
    }
    std::process::exit(outcome.is_err().into())
}

fn run<T>(mpi: Mpi, body: impl FnOnce(&Mpi) -> Result<T>) -> Result<T> {
    match body(&mpi) {
        Ok(value) => mpi.finalize().map(|()| value),
        Err(error) => {
            // A rank that failed has not left in good order, and must not wait for its peers.
            mpi.engine().yield_to_first_failure();
            core::mem::forget(mpi);
            Err(error)
        }
    }
}

impl Mpi {
    /// Not public, since safe code that has held a `Host` may have written the region.
    fn on_host(host: Host) -> Result<Self> {
        Self::of(observe::join(host, observe::Binding::Rust)?)?.with_parent()
    }

    fn with_parent(self) -> Result<Self> {
        *self.parent().lock() = ops::meet_parent(self.engine(), self.world().raw())?;
        Ok(self)
    }
}

/// What a multi-rank test may return.
pub trait TestOutcome {
    /// Whether the rank passed.
    fn into_result(self) -> Result<()>;
}

impl TestOutcome for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl TestOutcome for Result<()> {
    fn into_result(self) -> Result<()> {
        self
    }
}

/// Runs a multi-rank test, and panics if a rank fails.
pub fn run_test<T: TestOutcome + 'static>(ranks: usize, test: fn(&Mpi) -> T) {
    if let Err(error) = run_threads(ranks, move |mpi| test(mpi).into_result()) {
        panic!("{error:?}");
    }
}
