//! A rank's handle on its job.

use core::time::Duration;

use ht_core::internal::{Boxed, Store};
use ht_core::{Platform, Settings};

use super::owner::{EngineRef, Owner};
use super::rank::Rank;
use crate::Result;
use crate::comm::Communicator;
use crate::engine::Engine;

/// One rank of a job. Dropping it finalizes the rank, unless the thread is panicking. If there are
/// [shared](Comm::share) handles, dropping the last of them does.
///
/// ```
/// let mpi = ht_mpi::init()?;
/// assert_eq!(format!("{:?}", mpi.world()), "Comm { rank: 0, size: 1, .. }");
/// mpi.finalize()?;
/// # Ok::<(), ht_mpi::Error>(())
/// ```
pub struct Mpi(Owner);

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

    /// [`new`](Self::new) under an executor.
    ///
    /// # Safety
    /// As for `new`.
    pub async unsafe fn new_async(
        platform: impl Platform + Send + Sync + 'static,
        settings: &Settings,
        store: Store,
    ) -> Result<Self> {
        Self::connect_async(Engine::unconnected(platform, settings, store)).await
    }

    pub(crate) async fn connect_async(engine: Result<Boxed<Engine>>) -> Result<Self> {
        let named = |error: crate::Error| error.in_call("MPI_Init");
        let engine = engine.map_err(named)?;
        engine.connect_async().await.map_err(named)?;
        Self::of(engine)
    }

    pub(crate) fn of(engine: Boxed<Engine>) -> Result<Self> {
        let world = Communicator::world(engine.store(), engine.rank(), engine.ranks())?;
        Ok(Self(Owner::new(Rank {
            world,
            #[cfg(feature = "dynamic-processes")]
            parent: Default::default(),
            engine,
        })))
    }

    /// The communicator of all ranks.
    pub fn world(&self) -> Comm<'_> {
        Comm::from_raw(self.0.lend(), self.0.world.clone())
    }

    /// The communicator of this rank alone.
    pub fn self_comm(&self) -> Result<Comm<'_>> {
        let raw = Communicator::self_only(self.engine().store(), self.engine().rank())?;
        Ok(Comm::from_raw(self.0.lend(), raw))
    }

    /// The time since some fixed moment, which may differ between ranks.
    pub fn now(&self) -> Duration {
        self.engine().fabric().platform().now()
    }

    /// Makes every later blocking call fail once it has waited for `timeout`; `None`, the
    /// default, lifts the limit. A send or receive that times out is given up.
    pub fn set_timeout(&self, timeout: Option<Duration>) {
        self.engine().set_timeout(timeout);
    }

    /// Ends the whole job with exit status `code`.
    pub fn abort(&self, code: i32) -> ! {
        let _call = self.engine().enter("MPI_Abort");
        self.engine().abort(code)
    }

    /// Finishes buffered sends and leaves the job, as dropping does, but reports failure. It does
    /// not wait for [shared](Comm::share) handles, whose sends and waits fail from then on.
    pub fn finalize(self) -> Result<()> {
        (self.0.await_other_owners_buffers()).map_err(|error| error.in_call("MPI_Finalize"))?;
        self.engine().forget_notices();
        crate::ops::finalize(self.engine(), None)
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    #[cfg(feature = "dynamic-processes")]
    pub(crate) fn parent(&self) -> &crate::os::Mutex<Option<Communicator>> {
        &self.0.parent
    }
}

impl From<&Mpi> for Store {
    fn from(mpi: &Mpi) -> Self {
        mpi.engine().store()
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
    raw: Communicator,
    /// Last, since it may be what keeps the rank alive.
    pub(super) engine: EngineRef<'m>,
}

impl<'m> Comm<'m> {
    pub(super) fn from_raw(engine: EngineRef<'m>, raw: Communicator) -> Self {
        Self { raw, engine }
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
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
