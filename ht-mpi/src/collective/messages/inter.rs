//! Collectives between the two groups of an intercommunicator (MPI 5.0, section 6.2.2).

use super::exchange::{exchange, swap};
use super::reduce::up_the_tree;
use super::tree::{Flow, walk};
use super::{Payload, Team};
use crate::Result;
use crate::buffer::{Buffer, BufferMut, Scratch};
use crate::collective::{
    AllReduce, Barrier, Broadcast, Collective, HERE, Idle, Operands, Plan, Reduce, ReduceScatter,
};

/// A collective whose data crosses to the other group through each group's rank 0. An
/// [`Exchange`](crate::collective::Exchange) needs no such form, since its blocks cross directly.
pub(crate) struct Inter<C>(pub C);

pub(crate) trait Crosses: Collective {
    fn across(&self, team: &Team<'_>) -> impl Future<Output = Result<()>>;
}

impl<C: Crosses> Collective for Inter<C> {
    fn plan(&self) -> Plan<'_> {
        self.0.plan()
    }

    fn by_messages(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        self.0.across(team)
    }
}

impl Collective for Idle {
    fn plan(&self) -> Plan<'_> {
        Plan::Idle
    }

    async fn by_messages(&self, _: &Team<'_>) -> Result<()> {
        Ok(())
    }
}

impl Crosses for Barrier {
    async fn across(&self, team: &Team<'_>) -> Result<()> {
        walk(team, &BufferMut::EMPTY, 0, Flow::ToRoot).await?;
        if team.rank() == 0 {
            swap(&team.across(), (0, Buffer::EMPTY), (0, BufferMut::EMPTY)).await?;
        }
        walk(team, &BufferMut::EMPTY, 0, Flow::FromRoot).await
    }
}

impl Crosses for Broadcast<'_> {
    async fn across(&self, team: &Team<'_>) -> Result<()> {
        let (buffer, root, across) = (&self.buffer, self.root, team.across());
        if root == HERE {
            return across.pass(0, Payload::Out(buffer.clone().into())).await;
        }
        if team.rank() == 0 {
            across.pass(root, Payload::In(buffer.clone())).await?;
        }
        walk(team, buffer, 0, Flow::FromRoot).await
    }
}

impl Crosses for Reduce<'_> {
    async fn across(&self, team: &Team<'_>) -> Result<()> {
        let (Reduce(operands, root), across) = (self, team.across());
        if *root == HERE {
            return across.pass(0, Payload::In(operands.receive.clone())).await;
        }
        let total = group_total(team, operands).await?;
        if team.rank() == 0 {
            (across.pass(*root, Payload::Out((*total.bytes()).into()))).await?;
        }
        Ok(())
    }
}

impl Crosses for AllReduce<'_> {
    async fn across(&self, team: &Team<'_>) -> Result<()> {
        let AllReduce(operands) = self;
        let total = group_total(team, operands).await?;
        if team.rank() == 0 {
            let ours = (*total.bytes()).into();
            swap(&team.across(), (0, ours), (0, operands.receive.clone())).await?;
        }
        walk(team, &operands.receive, 0, Flow::FromRoot).await
    }
}

impl Crosses for ReduceScatter<'_> {
    async fn across(&self, team: &Team<'_>) -> Result<()> {
        let ReduceScatter(operands, _) = self;
        let total = group_total(team, operands).await?;
        if team.rank() != 0 {
            let incoming = |peer| (peer == 0).then(|| operands.receive.clone());
            return exchange(team, &|_| None, &incoming).await;
        }
        let theirs = Scratch::new(team.store(), operands.send.len())?;
        let (ours, theirs) = ((*total.bytes()).into(), theirs.bytes());
        swap(&team.across(), (0, ours), (0, theirs.into())).await?;
        operands.receive.unpack(0, *theirs);
        let outgoing = |peer| {
            let part = self.part_of(peer);
            (peer != 0).then(|| (*theirs.part(part.start, part.len())).into())
        };
        exchange(team, &outgoing, &|_| None).await
    }
}

/// Reduces within the local group. Its rank 0 gets the packed result.
async fn group_total(team: &Team<'_>, operands: &Operands<'_>) -> Result<Scratch> {
    let len = operands.send.len();
    let total = Scratch::new(team.store(), if team.rank() == 0 { len } else { 0 })?;
    up_the_tree(team, operands, &total.bytes().into(), 0).await?;
    Ok(total)
}
