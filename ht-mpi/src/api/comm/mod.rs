//! The safe API's methods that make, compare and annotate communicators.

#[cfg(feature = "dynamic-processes")]
mod dynamic;
mod inter;
mod notes;
mod topology;

#[cfg(feature = "dynamic-processes")]
pub use dynamic::{Port, Program};
pub use inter::InterComm;

use ht_core::internal::Scopes;

use crate::comm::Communicator;
use crate::engine::{Engine, RequestId};
use crate::group::{Comparison, Group};
use crate::{Comm, Error, Mpi, Result, ops};

impl<'m> Comm<'m> {
    fn wrap(&self, raw: Communicator) -> Self {
        Self::from_raw(self.engine.clone(), raw)
    }

    /// Runs a constructor that may leave this rank out.
    fn make(
        &self,
        name: &'static str,
        body: impl FnOnce(&Engine, &Communicator) -> Result<Option<Communicator>>,
    ) -> Result<Option<Self>> {
        let made = self.call(name, || body(self.engine(), self.raw()))?;
        Ok(made.map(|raw| self.wrap(raw)))
    }

    /// Runs a constructor that includes every rank.
    fn remake(
        &self,
        name: &'static str,
        body: impl FnOnce(&Engine, &Communicator) -> Result<Communicator>,
    ) -> Result<Self> {
        Ok(self.wrap(self.call(name, || body(self.engine(), self.raw()))?))
    }

    /// The members.
    pub fn group(&self) -> &Group {
        self.raw().group()
    }

    /// How the two communicators relate.
    pub fn compare(&self, other: &Self) -> Comparison {
        self.raw().compare(other.raw())
    }

    /// The same ranks and topology, with a space of messages of their own. Collective.
    ///
    /// It gets the [`Attribute`](crate::Attribute)s that ask for it, but no name or info.
    pub fn duplicate(&self) -> Result<Self> {
        self.remake("MPI_Comm_dup", ops::comm_dup)
    }

    /// Starts a [`duplicate`](Self::duplicate), which goes on during any later call.
    pub fn start_duplicate(&self) -> Result<PendingComm<'m>> {
        let start = || ops::comm_idup(self.engine(), self.raw());
        let (raw, request) = self.call("MPI_Comm_idup", start)?;
        Ok(PendingComm {
            comm: self.wrap(raw),
            request: Some(request),
        })
    }

    /// Starts a [`duplicate`](Self::duplicate). If the future is dropped, this rank still does its part.
    pub fn duplicate_async(&self) -> impl Future<Output = Result<Self>> {
        let pending = self.start_duplicate();
        async move {
            let pending = pending?;
            let ended = self.engine().until(|| pending.has_ended().then_some(()));
            (ended.await).map_err(|error| error.in_call("MPI_Comm_idup"))?;
            pending.wait()
        }
    }

    /// The communicator of the ranks that give the same `color`, ordered by `key` and then by
    /// their rank here. A rank with no colour gets none. Collective.
    ///
    /// ```
    /// # ht_mpi::run_threads(5, |mpi| {
    /// let world = mpi.world();
    /// let pair = world.split(Some(world.rank() as u32 / 2), 0)?.unwrap();
    /// assert_eq!(pair.rank(), world.rank() % 2);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn split(&self, color: Option<u32>, key: i32) -> Result<Option<Self>> {
        self.make("MPI_Comm_split", |engine, raw| {
            ops::comm_split(engine, raw, color, key)
        })
    }

    /// The ranks that share memory with this one, which are those of its machine, ordered by `key`. Collective.
    pub fn split_shared(&self, key: i32) -> Result<Self> {
        let split = |engine: &Engine, raw: &Communicator| {
            ops::comm_split(engine, raw, Some(raw.machine_colour(engine)), key)
        };
        let made = self.make("MPI_Comm_split_type", split)?;
        Ok(made.expect("a rank with a color gets a communicator"))
    }

    /// The communicator of `group`, for its members. All ranks here call it, and any two of them
    /// with groups that are equal or share no member.
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        self.make("MPI_Comm_create", |engine, raw| {
            ops::comm_create(engine, raw, group)
        })
    }

    /// Like [`create`](Self::create), but only the members of `group` need call it, with one `tag`.
    pub fn create_among(&self, group: &Group, tag: u32) -> Result<Option<Self>> {
        self.make("MPI_Comm_create_group", |engine, raw| {
            ops::comm_create_group(engine, raw, group, tag)
        })
    }
}

impl Mpi {
    /// The communicator of `group`, whose members all call this with one `label`.
    pub fn comm_from_group(&self, group: &Group, label: &str) -> Result<Comm<'_>> {
        self.world()
            .remake("MPI_Comm_create_from_group", |engine, _| {
                ops::comm_create_from_group(engine, group, label.as_bytes(), &mut { Scopes::WORLD })
            })
    }
}

/// A duplicate that is being made. If it is dropped, this rank still does its part.
#[must_use]
pub struct PendingComm<'m> {
    comm: Comm<'m>,
    request: Option<RequestId>,
}

impl<'m> PendingComm<'m> {
    /// Makes progress, and says whether [`wait`](Self::wait) would return at once.
    pub fn test(&self) -> bool {
        self.comm.engine().progress();
        self.has_ended()
    }

    fn has_ended(&self) -> bool {
        let engine = self.comm.engine();
        self.request.iter().all(|request| engine.is_done(request))
    }

    /// Waits until the duplicate can be used.
    pub fn wait(mut self) -> Result<Comm<'m>> {
        let engine = self.comm.engine();
        let _call = engine.enter("MPI_Wait");
        let named = |error: Error| error.in_call("MPI_Comm_idup");
        // After a timeout the request is left to `drop`, which does not block.
        if let Some(request) = &self.request {
            engine.wait_done(request).map_err(named)?;
        }
        let finished = self.request.take().map(|request| engine.finish(request));
        finished.transpose().map_err(named)?;
        Ok(self.comm.clone())
    }
}

impl Drop for PendingComm<'_> {
    fn drop(&mut self) {
        if let Some(request) = self.request.take() {
            self.comm.engine().detach(request);
        }
    }
}
