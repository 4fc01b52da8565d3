//! The life of one core as a rank.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use ht_core::Store;
use ht_mpi::Mpi;

use super::Exit;
use crate::{Chip, FOREVER, Job, MAX_CORES};

/// What every rank runs.
pub type App = fn(&Mpi) -> ht_mpi::Result<()>;

static FIRST_RANK: AtomicUsize = AtomicUsize::new(0);
static FINISHED: [AtomicBool; MAX_CORES] = [const { AtomicBool::new(false) }; MAX_CORES];
static FAILED: AtomicBool = AtomicBool::new(false);

/// The rank of the calling core.
pub fn current_rank<C: Chip>() -> usize {
    FIRST_RANK.load(Relaxed) + C::core()
}

/// Joins `job` and runs `app`. The program ends with code 0 when all of the chip's ranks have
/// finished, or with code 1 as soon as one fails.
///
/// # Safety
///
/// Each of the job's cores calls it once, and nothing else uses the job's ranks.
pub unsafe fn run<C: Exit>(job: Job, store: Store, app: App) -> ! {
    FIRST_RANK.store(job.first, Relaxed);
    // SAFETY: each core comes here once, so each of the job's ranks is joined once.
    if let Err(error) = unsafe { take_part::<C>(job, store, app) } {
        defmt::error!("{}", error);
        fail::<C>(1);
    }
    FINISHED[C::core()].store(true, Release);
    if C::core() != 0 {
        C::ring(0);
        park::<C>();
    }
    // The acquire pairs with the release above.
    while !FINISHED[..job.cores].iter().all(|core| core.load(Acquire)) {
        C::sleep(FOREVER);
    }
    C::exit(0)
}

/// # Safety
///
/// As for [`run`].
unsafe fn take_part<C: Exit>(job: Job, store: Store, app: App) -> ht_mpi::Result<()> {
    // SAFETY: only the job's ranks use its region, and this core is the only one with its rank.
    let mpi = unsafe { job.join::<Supervised<C>>(store) }?;
    app(&mpi)?;
    mpi.finalize()
}

/// Ends the program with `code`. Where that cannot stop the other cores, they stop when they
/// next wait.
pub fn fail<C: Exit>(code: u8) -> ! {
    FAILED.store(true, Relaxed);
    C::exit(code)
}

/// The chip `C`, whose cores stop when one has failed.
struct Supervised<C>(PhantomData<C>);

// SAFETY: the cores are those of `C`.
unsafe impl<C: Exit> Chip for Supervised<C> {
    const CORES: usize = C::CORES;

    fn core() -> usize {
        C::core()
    }

    fn ring(core: usize) {
        C::ring(core);
    }

    fn sleep(micros: u32) {
        if FAILED.load(Relaxed) {
            park::<C>();
        }
        C::sleep(micros);
    }

    fn micros() -> u64 {
        C::micros()
    }

    fn abort(code: i32) -> ! {
        defmt::error!("aborted with code {}", code);
        fail::<C>(code as u8)
    }
}

fn park<C: Chip>() -> ! {
    loop {
        C::sleep(FOREVER);
    }
}
