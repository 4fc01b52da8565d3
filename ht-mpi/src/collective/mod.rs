//! Collective communication (MPI 5.0, chapter 6 and section 8.6).
//!
//! A collective is a [`Plan`], which says who gives what to whom, and runs over one of two
//! channels: `slots` in the region, or `messages`. Its blocking form runs on the stack, its
//! nonblocking form is a `task`, and its persistent form keeps the plan for many tasks.
//!
//! Both channels combine operands in the order that `fold` defines, so they give the same bits.

mod fold;
#[cfg_attr(not(feature = "shm"), path = "linux/absent.rs")]
mod linux;
mod messages;
#[cfg(not(all(feature = "shm", feature = "observers")))]
mod never;
#[cfg_attr(not(feature = "observers"), path = "observed/absent.rs")]
pub(crate) mod observed;
mod packed;
mod plan;
#[cfg_attr(not(feature = "shm"), path = "slots/absent.rs")]
pub(crate) mod slots;
mod tag;
#[allow(unsafe_code)]
mod task;
#[cfg(test)]
mod tests;

pub use messages::Team;
pub(crate) use messages::{Crosses, Inter, Message, Neighbors, Part};
pub use plan::{
    AllReduce, Audience, Barrier, Broadcast, Exchange, HERE, Idle, Operands, Pattern, Plan, Reduce,
    ReduceScatter, Scan,
};
pub use tag::Tag;
pub use task::{Reservation, Starts, persistent, start, start_borrowing};

use crate::Result;
use crate::comm::Communicator;
use crate::engine::Engine;

/// One rank's part in a collective operation. Each kind of plan is a type, so that a board links
/// only the algorithms that it calls.
pub trait Collective: Sized {
    /// Who gives what to whom.
    fn plan(&self) -> Plan<'_>;

    /// Carries it out with messages. The team can go on to other collectives afterwards.
    fn by_messages(&self, team: &Team<'_>) -> impl Future<Output = Result<()>>;

    /// The blocking form.
    #[inline]
    fn run(&self, engine: &Engine, comm: &Communicator) -> Result<()> {
        comm.check_in_step()?;
        observed::before_blocking(engine, comm, self)?;
        let team = Team::blocking(engine, comm);
        if slots::run_blocking(&team, self.plan())? {
            return Ok(());
        }
        self.block_on_messages(&team)
    }

    /// The blocking form of [`by_messages`](Self::by_messages). Those that share an algorithm spell it
    /// out, so that it is compiled here, and not once more in each crate that calls them.
    #[inline(always)]
    fn block_on_messages(&self, team: &Team<'_>) -> Result<()> {
        block_on(self, team)
    }
}

// Out of line, so that a call through the slots does not set up the future's stack.
#[inline(never)]
fn block_on(collective: &impl Collective, team: &Team<'_>) -> Result<()> {
    let part = Part::of(team);
    part.end((team.engine).block_on_any(core::pin::pin!(collective.by_messages(team))))
}
