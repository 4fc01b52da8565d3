//! Collectives for safe Rust. Each method is written once, in `methods`, for every [`Form`].

mod arguments;
mod methods;
#[allow(unsafe_code)]
mod nonblocking;
#[allow(unsafe_code)]
mod partition;

pub use arguments::{InPlace, OrInPlace, ReceiveBlocks, SendBlocks};
pub use nonblocking::{Nonblocking, Pending, Persistent};
pub use partition::{Partition, Parts, PartsMut};

use crate::buffer::Blocks;
pub use crate::ops::Root;
use crate::ops::{self, Blocking, Form};
use crate::{Comm, Element, InterComm, Operation, ReceiveBuffer, Result, SendBuffer};
use arguments::{incoming, operands, outgoing, received};
use methods::{any_groups, one_group};

/// Collectives (MPI 5.0, chapter 6). All ranks call the same ones, in the same order.
impl Comm<'_> {
    #[inline(always)]
    fn form(&self) -> Blocking<'_, false> {
        Blocking(self.engine(), self.raw())
    }

    any_groups!(usize as Root::Remote, ());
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

/// Collectives in which data crosses to the other group (MPI 5.0, section 6.2.2). Blocks are for
/// that group's ranks, except that a reduce-scatter divides its result among this group's.
impl InterComm<'_> {
    #[inline(always)]
    fn form(&self) -> Blocking<'_, true> {
        Blocking(self.engine(), self.raw())
    }

    any_groups!(Root as Root::from, ());
}
