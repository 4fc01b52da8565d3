//! Collective communication (MPI 5.0, chapter 6 and section 8.6).
//!
//! A collective is a struct that owns its arguments. Its one algorithm, [`Collective::on`], is
//! made of messages between the members of a [`Team`]; the blocking, nonblocking and persistent
//! forms only differ in who polls it. Blocking barriers, broadcasts and reductions between
//! processes take a shorter way when there is one, through lines of the region (`direct`).
//!
//! Every way combines operands in the order that `fold` defines, so all give the same bits.

#[cfg(feature = "host")]
mod agreement;
mod blocks;
#[cfg(test)]
mod census;
#[cfg(feature = "host")]
mod direct;
mod exchange;
mod failure;
mod fold;
pub(crate) mod inter;
mod movement;
mod neighbors;
#[cfg(feature = "host")]
mod observed;
mod packed;
mod reduce;
mod scan;
mod tag;
mod team;
#[cfg(feature = "host")]
mod terms;
mod tree;

#[cfg(feature = "host")]
pub(crate) use agreement::{Form, agree};
pub use blocks::Blocks;
#[cfg(feature = "host")]
pub(crate) use direct::Claim;
#[cfg(feature = "host")]
pub use direct::all_reduce_short;
pub(crate) use failure::Part;
pub use inter::{Inter, Role};
pub use movement::{AllGather, AllToAll, Gather, Scatter};
pub use neighbors::Neighbors;
pub use reduce::{AllReduce, Reduce, ReduceScatter};
pub use scan::Scan;
pub use tag::{Starts, Tag};
pub use team::Team;
#[cfg(feature = "host")]
pub use terms::HasTerms;
pub use tree::{Barrier, Broadcast};

use crate::Result;
use crate::comm::Communicator;
use crate::engine::{Engine, Request};

/// Boards do not compare their arguments.
#[cfg(not(feature = "host"))]
pub trait HasTerms {}
#[cfg(not(feature = "host"))]
impl<C> HasTerms for C {}

/// One rank's part in a collective operation.
pub trait Collective: Sized + HasTerms {
    /// Carries it out with messages. The future does not own the team, which can go on to more.
    fn on(&self, team: &Team<'_>) -> impl Future<Output = Result<()>>;

    /// Carries it out through the region, unless all members find that they cannot.
    #[cfg(feature = "host")]
    #[inline]
    fn through_region(&self, engine: &Engine, comm: &Communicator) -> Result<bool> {
        let _ = (engine, comm);
        Ok(false)
    }

    /// The blocking form.
    #[inline]
    fn run(&self, engine: &Engine, comm: &Communicator) -> Result<()> {
        comm.check_in_step()?;
        #[cfg(feature = "host")]
        if engine.is_observed() {
            observed::before_blocking(engine, comm, self.terms())?;
        }
        // Only where all ranks are processes: a board has no such way, and all must take tags alike.
        #[cfg(feature = "host")]
        if engine.fabric().layout().contents() == ht_core::Contents::Zeroed
            && self.through_region(engine, comm)?
        {
            return Ok(());
        }
        block_on(self, &Team::new(engine, comm))
    }

    /// The nonblocking form, with [`Tag::next`], or one start of the persistent form.
    ///
    /// # Safety
    /// The engine, the buffers and a reduction's closure stay in place until the request is done.
    unsafe fn start(self, engine: &Engine, comm: &Communicator, tag: Tag) -> Result<Request> {
        #[cfg(feature = "host")]
        // SAFETY: the caller's promise.
        let sent = (engine.is_observed())
            .then(|| unsafe { observed::before_start(engine, comm, self.terms()) })
            .transpose()?;
        let kept = comm.clone();
        let task = async move {
            let team = Team::tagged(engine, &kept, tag);
            let part = Part::of(&team);
            if tag.is_persistent() {
                kept.check_in_step()?;
            }
            #[cfg(feature = "host")]
            if engine.is_checked() {
                std::boxed::Box::pin(agree(&team, self.terms(), Form::Nonblocking)).await?;
            }
            let outcome = self.on(&team).await;
            part.end(outcome)
        };
        // SAFETY: the caller's promise.
        let request = unsafe { engine.spawn(task) }?;
        #[cfg(feature = "host")]
        if let (Some(observed), Some(sent)) = (crate::observe::of(engine), sent) {
            return Ok(observed.watch_collective(request, comm.context(), sent));
        }
        Ok(request)
    }
}

// Out of line, so that a call through the region does not set up the future's stack.
#[inline(never)]
pub(crate) fn block_on(collective: &impl Collective, team: &Team<'_>) -> Result<()> {
    // On a board a failure leaves nothing to do.
    #[cfg(feature = "host")]
    let part = Part::of(team);
    let outcome = (team.engine()).block_on_any(core::pin::pin!(collective.on(team)));
    #[cfg(feature = "host")]
    let outcome = part.end(outcome);
    outcome
}

/// The starts of a persistent collective share its arguments.
impl<C: Collective> Collective for ht_core::internal::Shared<C> {
    fn on(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        C::on(self, team)
    }
}
