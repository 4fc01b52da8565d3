//! A rank's handle on its job.

use core::time::Duration;

use ht_core::internal::{Boxed, Store};
use ht_core::{Platform, Settings};

use crate::Result;
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::os::is_panicking;

/// One rank of a job. Dropping it finalizes the rank, unless the thread is panicking.
///
/// ```
/// let mpi = ht_mpi::init()?;
/// assert_eq!(format!("{:?}", mpi.world()), "Comm { rank: 0, size: 1, .. }");
/// mpi.finalize()?;
/// # Ok::<(), ht_mpi::Error>(())
/// ```
pub struct Mpi {
    world: Communicator,
    engine: Boxed<Engine>,
}

impl Mpi {
    /// Joins the job that `platform` is a rank of. Where the region may hold old contents, it
    /// waits for the other ranks, and fails after `start_timeout` naming one that is missing.
    ///
    /// On Linux, [`init`](crate::init) does this safely.
    ///
    /// # Safety
    /// While the job runs, only HT's ranks write the region. [`Memory`](crate::Memory) and
    /// [`Window::local`](crate::Window::local) make references into it, and ranks that can
    /// [reach](Platform::reach) each other's memory trust the addresses that they find there.
    pub unsafe fn new(
        platform: impl Platform + Send + Sync + 'static,
        settings: &Settings,
        store: Store,
    ) -> Result<Self> {
        let engine =
            Engine::new(platform, settings, store).map_err(|error| error.in_call("MPI_Init"))?;
        Self::of(engine)
    }

    pub(crate) fn of(engine: Boxed<Engine>) -> Result<Self> {
        let world = Communicator::world(engine.store(), engine.rank(), engine.ranks())?;
        Ok(Self { world, engine })
    }

    /// The communicator of all ranks.
    pub fn world(&self) -> Comm<'_> {
        Comm::from_raw(&self.engine, self.world.clone())
    }

    /// The communicator of this rank alone.
    pub fn self_comm(&self) -> Result<Comm<'_>> {
        let raw = Communicator::self_only(self.engine.store(), self.engine.rank())?;
        Ok(Comm::from_raw(&self.engine, raw))
    }

    /// The time since some fixed moment, which may differ between ranks.
    pub fn now(&self) -> Duration {
        self.engine.fabric().platform().now()
    }

    /// Makes every later blocking call fail once it has waited for `timeout`; `None`, the
    /// default, lifts the limit. A send or receive that times out is given up.
    pub fn set_timeout(&self, timeout: Option<Duration>) {
        self.engine.set_timeout(timeout);
    }

    /// Ends the whole job with exit status `code`.
    pub fn abort(&self, code: i32) -> ! {
        let _call = self.engine.enter("MPI_Abort");
        self.engine.abort(code)
    }

    /// Finishes buffered sends and leaves the job, as dropping does, but reports failure.
    pub fn finalize(self) -> Result<()> {
        self.engine.forget_notices();
        crate::ops::finalize(&self.engine, None)
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        self.engine.yield_to_first_failure();
        if !is_panicking() {
            let _ = crate::ops::finalize(&self.engine, None);
        }
    }
}

impl From<&Mpi> for Store {
    fn from(mpi: &Mpi) -> Self {
        mpi.engine.store()
    }
}

/// A communicator: a group of ranks, and a space of messages that is theirs alone.
/// Clones are the same communicator.
///
/// ```
/// # ht_mpi::run_threads(4, |mpi| {
/// let world = mpi.world();
/// let pair = world.split(Some(world.rank() as u32 / 2), 0)?.unwrap();
/// let (other, mut value) = (1 - pair.rank(), world.rank() as u32);
/// pair.send_receive_replace((other, 0), (other, 0), &mut value)?;
/// assert_eq!(value, world.rank() as u32 ^ 1);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Comm<'m> {
    engine: &'m Engine,
    raw: Communicator,
}

impl<'m> Comm<'m> {
    pub(crate) fn from_raw(engine: &'m Engine, raw: Communicator) -> Self {
        Self { engine, raw }
    }

    #[inline]
    pub(crate) fn engine(&self) -> &'m Engine {
        self.engine
    }

    #[inline]
    pub(crate) fn raw(&self) -> &Communicator {
        &self.raw
    }

    /// This rank's number, from 0.
    #[inline]
    pub fn rank(&self) -> usize {
        self.raw.rank()
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> usize {
        self.raw.size()
    }
}
