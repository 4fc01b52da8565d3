//! Collectives between the two groups of an intercommunicator (MPI 5.0, section 6.2.2).

use super::exchange::{exchange, swap};
use super::movement::rooted;
use super::packed::{Scratch, deliver};
use super::reduce::up_the_tree;
use super::team::Way;
use super::tree::{Flow, walk};
use super::{
    AllGather, AllReduce, AllToAll, Barrier, Blocks, Broadcast, Collective, Gather, Reduce,
    ReduceScatter, Scatter, Team,
};
use crate::buffer::RawBuffer;
use crate::comm::Communicator;
use crate::op::Reduction;
use crate::{Error, ErrorClass, Result};

/// A collective whose data crosses to the other group. Blocks and roots are those of that group.
///
/// The root names itself [`Inter::HERE`]. For the other ranks of its group, `Inter(())`
/// stands for the whole collective.
pub struct Inter<C>(pub C);

impl Inter<()> {
    /// The root, as it names itself.
    pub const HERE: usize = usize::MAX;
}

/// A rank's part in a collective that has a root.
#[derive(Clone, Copy)]
pub enum Role {
    /// It is the root, which has this number.
    Root(usize),
    /// It exchanges data with this root.
    Member(usize),
    /// It is in the root's group of an intercommunicator.
    Idle,
}

impl Role {
    /// For a root that is given by its rank, in the other group if there are two.
    #[inline]
    pub fn under(root: usize, comm: &Communicator) -> Result<Self> {
        if root >= comm.peers().len() {
            Err(Error::argument(ErrorClass::Root, "root", root as isize))
        } else if root == comm.rank() && !comm.is_inter() {
            Ok(Self::Root(root))
        } else {
            Ok(Self::Member(root))
        }
    }
}

/// For a rank that is in the root's group, and has nothing to do.
impl Collective for Inter<()> {
    async fn on(&self, _: &Team<'_>) -> Result<()> {
        Ok(())
    }
}

impl Collective for Inter<Barrier> {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        walk(team, &RawBuffer::EMPTY, 0, Flow::ToRoot).await?;
        if team.rank() == 0 {
            swap(&team.across(), (0, RawBuffer::EMPTY), (0, RawBuffer::EMPTY)).await?;
        }
        walk(team, &RawBuffer::EMPTY, 0, Flow::FromRoot).await
    }
}

impl Collective for Inter<Broadcast> {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let (buffer, root, across) = (&self.0.buffer, self.0.root, team.across());
        if root == Inter::HERE {
            return across.pass(Way::Out, 0, buffer.clone()).await;
        }
        if team.rank() == 0 {
            across.pass(Way::In, root, buffer.clone()).await?;
        }
        walk(team, buffer, 0, Flow::FromRoot).await
    }
}

impl Collective for Inter<Gather> {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let (mine, all) = (self.0.send.as_ref(), self.0.receive.as_ref());
        rooted(&team.across(), Way::In, mine, all, self.0.root).await
    }
}

impl Collective for Inter<Scatter> {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let (mine, all) = (self.0.receive.as_ref(), self.0.send.as_ref());
        rooted(&team.across(), Way::Out, mine, all, self.0.root).await
    }
}

pub(crate) const NOT_IN_PLACE: Error = Error::new(
    ErrorClass::Buffer,
    "a collective between two groups cannot be in place",
);

impl Collective for Inter<AllGather> {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let send = self.0.send.as_ref().ok_or(NOT_IN_PLACE)?;
        let plan = |way, peer| match way {
            Way::In => Some(self.0.receive.get(peer)),
            Way::Out => Some(send.clone()),
        };
        exchange(&team.across(), &plan).await
    }
}

impl Collective for Inter<AllToAll> {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let send = self.0.send.as_ref().ok_or(NOT_IN_PLACE)?;
        let plan = |way, peer| match way {
            Way::In => Some(self.0.receive.get(peer)),
            Way::Out => Some(send.get(peer)),
        };
        exchange(&team.across(), &plan).await
    }
}

/// The root's operand does not count. It passes its result buffer for that too.
impl Collective for Inter<Reduce> {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let (reduce, across) = (&self.0, team.across());
        if let Some(receive) = &reduce.receive {
            return across.pass(Way::In, 0, receive.clone()).await;
        }
        if let Some(total) = group_total(team, &reduce.send, &reduce.reduction).await? {
            // SAFETY: the total is complete, and outlives the message.
            let message = unsafe { total.buffer() };
            across.pass(Way::Out, reduce.root, message).await?;
        }
        Ok(())
    }
}

impl Collective for Inter<AllReduce> {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let (reduce, across) = (&self.0, team.across());
        if let Some(total) = group_total(team, &reduce.send, &reduce.reduction).await? {
            // SAFETY: the total is complete, and outlives the message.
            let message = unsafe { total.buffer() };
            swap(&across, (0, message), (0, reduce.receive.clone())).await?;
        }
        walk(team, &reduce.receive, 0, Flow::FromRoot).await
    }
}

impl Collective for Inter<ReduceScatter> {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let reduce = &self.0;
        let Some(total) = group_total(team, &reduce.send, &reduce.reduction).await? else {
            return rooted(team, Way::Out, Some(&reduce.receive), None, 0).await;
        };
        let theirs = Scratch::new(team.store(), 1, reduce.send.len())?;
        // SAFETY: both totals outlive the messages. The other group's is received in full before
        // its parts, which lie within it, are read.
        unsafe {
            swap(&team.across(), (0, total.buffer()), (0, theirs.buffer())).await?;
            deliver(&reduce.receive, 0, theirs.at(0), reduce.receive.len());
            let parts = (0..team.size()).map(|rank| reduce.part_of(rank));
            let parts = parts.map(|part| Ok(RawBuffer::bytes(theirs.at(part.start), part.len())));
            let parts = Blocks::listed(team.store(), parts)?;
            rooted(team, Way::Out, None, Some(&parts), 0).await
        }
    }
}

/// Reduces within the local group. Its rank 0 gets the packed result.
async fn group_total(
    team: &Team<'_>,
    send: &RawBuffer,
    reduction: &Reduction<'_>,
) -> Result<Option<Scratch>> {
    let room = || Scratch::new(team.store(), 1, send.len());
    let total = (team.rank() == 0).then(room).transpose()?;
    // SAFETY: the buffer is only written, and goes before the scratch memory does.
    let receive = total.as_ref().map(|total| unsafe { total.buffer() });
    up_the_tree(team, send, receive.as_ref(), reduction, 0).await?;
    Ok(total)
}
