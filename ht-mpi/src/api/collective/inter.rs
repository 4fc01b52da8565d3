//! Blocking collectives between the two groups of an intercommunicator.

use super::methods::{any_groups, operation};
use super::{Caller, OrInPlace, ReceiveBlocks, SendBlocks, build};
use crate::collective::{Collective, Inter, Role};
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::{InterComm, Operation, ReceiveBuffer, Result, SendBuffer};

/// Where the root of a collective between two groups is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// It is this rank.
    Here,
    /// It is another rank of this group, so this rank's buffers are not used.
    Local,
    /// It is this rank of the other group.
    Remote(usize),
}

impl Root {
    pub(super) fn role(self, comm: &Communicator) -> Result<Role> {
        match self {
            Self::Here => Ok(Role::Root(Inter::HERE)),
            Self::Local => Ok(Role::Idle),
            Self::Remote(rank) => Role::under(rank, comm),
        }
    }
}

impl Caller for InterComm<'_> {
    type Root = Root;
    type Output = ();
    const IS_INTER: bool = true;

    fn parts(&self) -> (&Engine, &Communicator) {
        (self.engine(), self.raw())
    }

    fn role(&self, root: Root) -> Result<Role> {
        root.role(self.raw())
    }

    unsafe fn launch(&self, collective: impl Collective) -> Result<()> {
        collective.run(self.engine(), self.raw())
    }
}

/// Collectives in which data crosses to the other group (MPI 5.0, section 6.2.2). Blocks are for
/// that group's ranks, except that a reduce-scatter divides its result among this group's.
impl InterComm<'_> {
    any_groups!(Root, ());
}
