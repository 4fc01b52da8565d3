//! Collectives for safe Rust. Each method is written once, in `methods`, for every [`Caller`].

mod arguments;
mod build;
mod inter;
mod methods;
mod nonblocking;
mod partition;

pub use arguments::{InPlace, OrInPlace, ReceiveBlocks, SendBlocks};
pub use inter::Root;
pub use nonblocking::{Nonblocking, Pending, Persistent};
pub use partition::{Partition, Parts, PartsMut};

use crate::collective::{Blocks, Collective, Role};
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::{Comm, Element, Operation, ReceiveBuffer, Result, SendBuffer};
use methods::{any_groups, one_group, operation};

/// What collectives are called on: a kind of communicator, and a form.
trait Caller {
    /// How a root is named.
    type Root;
    /// What a call gives.
    type Output;
    /// Whether there are two groups. A constant, so that the other algorithms are not linked.
    const IS_INTER: bool;

    fn parts(&self) -> (&Engine, &Communicator);

    fn role(&self, root: Self::Root) -> Result<Role>;

    /// # Safety
    /// The buffers and the operation are borrowed for as long as the form needs them.
    unsafe fn launch(&self, collective: impl Collective) -> Result<Self::Output>;

    /// Runs `body` as the call that C knows by `name`.
    #[inline(always)]
    fn named<T>(&self, name: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.parts().0.call(name, body)
    }
}

impl Caller for Comm<'_> {
    type Root = usize;
    type Output = ();
    const IS_INTER: bool = false;

    #[inline(always)]
    fn parts(&self) -> (&Engine, &Communicator) {
        (self.engine(), self.raw())
    }

    #[inline(always)]
    fn role(&self, root: usize) -> Result<Role> {
        Role::under(root, self.raw())
    }

    #[inline(always)]
    unsafe fn launch(&self, collective: impl Collective) -> Result<()> {
        collective.run(self.engine(), self.raw())
    }
}

/// Collectives (MPI 5.0, chapter 6). All ranks call the same ones, in the same order.
impl Comm<'_> {
    any_groups!(usize, ());
    one_group!(());

    /// Combines one value from each rank, and gives all ranks the result.
    ///
    /// ```
    /// # ht_mpi::run_threads(4, |mpi| {
    /// let world = mpi.world();
    /// assert_eq!(world.all_reduce_one(world.rank() as u64, ht_mpi::Sum)?, 6);
    /// # Ok(()) }).unwrap();
    /// ```
    #[inline]
    pub fn all_reduce_one<T: Element>(&self, mut value: T, op: impl Operation<T>) -> Result<T> {
        self.all_reduce(&InPlace, &mut value, op).map(|()| value)
    }
}
