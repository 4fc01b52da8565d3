//! Collectives for safe Rust. Each method is written once, in `methods`, for every [`Form`].

mod arguments;
mod methods;
mod nonblocking;
mod partition;

pub use arguments::{InPlace, OrInPlace, ReceiveBlocks, SendBlocks};
pub use nonblocking::{Nonblocking, Pending, Persistent};
pub use partition::{Partition, Parts, PartsMut};

use crate::buffer::Blocks;
use crate::collective::Collective;
use crate::comm::Communicator;
use crate::engine::Engine;
pub use crate::ops::Root;
use crate::ops::{self, Form};
use crate::{Comm, Element, InterComm, Operation, ReceiveBuffer, Result, SendBuffer};
use arguments::{incoming, operands, outgoing, received};
use methods::{any_groups, one_group};

macro_rules! blocking {
    ($Comm:ident, $is_inter:literal) => {
        impl<'a> Form<'a> for &$Comm<'_> {
            type Output = ();

            #[inline(always)]
            fn parts(&self) -> (&Engine, &Communicator) {
                (self.engine(), self.raw())
            }

            #[inline(always)]
            fn is_inter(&self) -> bool {
                $is_inter
            }

            #[inline(always)]
            fn if_blocking(&self) -> Option<()> {
                Some(())
            }

            #[inline(always)]
            fn launch(self, collective: impl Collective + 'a) -> Result<()> {
                collective.run(self.engine(), self.raw())
            }
        }
    };
}

blocking!(Comm, false);
blocking!(InterComm, true);

/// Collectives (MPI 5.0, chapter 6). All ranks call the same ones, in the same order.
impl Comm<'_> {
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
    any_groups!(Root as Root::from, ());
}
