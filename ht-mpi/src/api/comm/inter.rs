//! Intercommunicators.

use ht_core::internal::Scopes;

use crate::api::handle::Handle;
use crate::api::p2p;
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::group::{Comparison, Group};
use crate::{
    CheckedBuffer, Comm, Destination, Matched, Mpi, Result, Scope, SendBuffer, Source, Status, Tag,
    ops,
};

/// Two groups that face each other: sources and destinations are ranks of the other one.
/// Clones are the same communicator.
///
/// ```
/// # ht_mpi::run_threads(4, |mpi| {
/// let world = mpi.world();
/// let side = world.rank() % 2;
/// let half = world.split(Some(side as u32), 0)?.unwrap();
/// let across = half.create_intercomm(0, &world, 1 - side, 0)?;
/// let mut others = [0; 2];
/// across.all_gather(&(world.rank() as u32), &mut others)?;
/// assert_eq!(others, [[1, 3], [0, 2]][side]);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct InterComm<'m>(pub(super) Comm<'m>);

impl<'m> Comm<'m> {
    /// Joins this group to another that shares no rank with it. Collective over both.
    ///
    /// The rank `leader` here reaches the other group's leader as the rank `remote_leader` of
    /// `bridge`, with `tag`. The other ranks ignore those three.
    pub fn create_intercomm(
        &self,
        leader: usize,
        bridge: &Self,
        remote_leader: usize,
        tag: u32,
    ) -> Result<InterComm<'m>> {
        let bridge = Ok((bridge.raw(), remote_leader));
        let made = self.remake("MPI_Intercomm_create", |engine, raw| {
            ops::intercomm_create(engine, raw, leader, bridge, tag)
        });
        made.map(InterComm)
    }
}

impl Mpi {
    /// Joins this rank's group to another. The members of both call it, with one `label`.
    pub fn intercomm_from_groups(
        &self,
        local: &Group,
        remote: &Group,
        label: &str,
    ) -> Result<InterComm<'_>> {
        let (label, mut scopes) = (label.as_bytes(), Scopes::WORLD);
        let made = (self.world()).remake("MPI_Intercomm_create_from_groups", |engine, _| {
            ops::intercomm_create_from_groups(engine, local, remote, label, &mut scopes)
        });
        made.map(InterComm)
    }
}

/// Methods that pass their arguments to those of [`Comm`].
macro_rules! as_comm {
    ($(fn $name:ident($($argument:ident: $Type:ty),* $(,)?) -> $Output:ty;)*) => {$(
        #[doc = concat!("As [`Comm::", stringify!($name), "`].")]
        pub fn $name(&self, $($argument: $Type),*) -> Result<$Output> {
            self.0.$name($($argument),*)
        }
    )*};
}

// SAFETY: it is not `Sync`.
#[allow(unsafe_code)]
unsafe impl Handle for InterComm<'_> {
    fn comm(&self) -> &Comm<'_> {
        &self.0
    }
}

/// Requests that own their buffers, and messages under an executor.
impl InterComm<'_> {
    p2p::owning_requests!(Self);
    p2p::awaiting_messages!(Self);
    p2p::partitioned!(Self);
}

impl<'m> InterComm<'m> {
    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        self.0.engine()
    }

    #[inline]
    pub(crate) fn raw(&self) -> &Communicator {
        self.0.raw()
    }

    /// This rank's number in its own group.
    pub fn rank(&self) -> usize {
        self.0.rank()
    }

    /// The size of this rank's own group.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// The size of the other group.
    pub fn remote_size(&self) -> usize {
        self.remote_group().len()
    }

    /// This rank's own group.
    pub fn group(&self) -> &Group {
        self.0.group()
    }

    /// The other group.
    pub fn remote_group(&self) -> &Group {
        self.raw().peers()
    }

    /// How the two communicators relate.
    pub fn compare(&self, other: &Self) -> Comparison {
        self.0.compare(&other.0)
    }

    /// As [`Comm::duplicate`].
    pub fn duplicate(&self) -> Result<Self> {
        self.0.duplicate().map(Self)
    }

    /// Faces each part with the other side's part of its colour. Without one, it gets nothing.
    pub fn split(&self, color: Option<u32>, key: i32) -> Result<Option<Self>> {
        Ok(self.0.split(color, key)?.map(Self))
    }

    /// Faces `group`, a subset of this side, with the one that the other side gives. Collective.
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        Ok(self.0.create(group)?.map(Self))
    }

    /// Both groups as one. A side that says `high` comes after one that does not. Collective.
    pub fn merge(&self, high: bool) -> Result<Comm<'m>> {
        self.0.remake("MPI_Intercomm_merge", |engine, raw| {
            ops::intercomm_merge(engine, raw, high)
        })
    }

    /// As [`Comm::scope`], for non-blocking and persistent sends and receives.
    pub fn scope<'env, T>(&'env self, body: impl FnOnce(&Scope<'env>) -> Result<T>) -> Result<T> {
        self.0.scope(body)
    }

    as_comm! {
        fn send(to: impl Into<Destination>, tag: u32, data: &(impl SendBuffer + ?Sized)) -> ();
        fn send_synchronous(
            to: impl Into<Destination>, tag: u32, data: &(impl SendBuffer + ?Sized),
        ) -> ();
        fn send_buffered(
            to: impl Into<Destination>, tag: u32, data: &(impl SendBuffer + ?Sized),
        ) -> ();
        fn receive(
            from: impl Into<Source>, tag: impl Into<Tag>, data: &mut (impl CheckedBuffer + ?Sized),
        ) -> Status;
        fn probe(from: impl Into<Source>, tag: impl Into<Tag>) -> Status;
        fn try_probe(from: impl Into<Source>, tag: impl Into<Tag>) -> Option<Status>;
        fn matched_probe(from: impl Into<Source>, tag: impl Into<Tag>) -> Matched<'_>;
        fn send_receive(
            outgoing: (impl Into<Destination>, u32, &(impl SendBuffer + ?Sized)),
            incoming: (impl Into<Source>, impl Into<Tag>, &mut (impl CheckedBuffer + ?Sized)),
        ) -> Status;
    }
}
