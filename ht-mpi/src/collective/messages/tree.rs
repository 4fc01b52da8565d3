//! Barrier and broadcast, along a binomial tree.

use super::{Payload, Team, machines};
use crate::Result;
use crate::buffer::BufferMut;
use crate::collective::packed::wrap;
use crate::collective::{Barrier, Broadcast, Collective, Plan, block_on};

impl Collective for Barrier {
    #[inline(always)]
    fn plan(&self) -> Plan<'_> {
        Plan::Barrier
    }

    fn by_messages(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        walk(team, const { &BufferMut::EMPTY }, 0, Flow::ToRootAndBack)
    }

    #[inline(never)]
    fn block_on_messages(&self, team: &Team<'_>) -> Result<()> {
        block_on(self, team)
    }
}

impl Collective for Broadcast<'_> {
    #[inline(always)]
    fn plan(&self) -> Plan<'_> {
        Plan::Broadcast(self)
    }

    fn by_messages(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        walk(team, &self.buffer, self.root, Flow::FromRoot)
    }

    #[inline(never)]
    fn block_on_messages(&self, team: &Team<'_>) -> Result<()> {
        block_on(self, team)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    ToRoot,
    ToRootAndBack,
    FromRoot,
}

/// Passes `buffer` over every edge of the tree, each after those that lead to it.
#[expect(clippy::manual_async_fn, reason = "it would keep its arguments twice")]
#[inline(always)]
pub(super) fn walk(
    team: &Team<'_>,
    buffer: &BufferMut<'_>,
    root: usize,
    flow: Flow,
) -> impl Future<Output = Result<()>> {
    async move {
        if let Some(across) = machines::walk(team, buffer, root, flow) {
            return across.await;
        }
        let (mut bit, mut rising) = (1, true);
        let size = team.size();
        let me = wrap(team.rank() + size - root, size);
        while bit != 0 {
            rising &= bit < size;
            let other_way = if rising { Flow::FromRoot } else { Flow::ToRoot };
            if me & (bit - 1) == 0 && me ^ bit < size && flow != other_way {
                let sends = (me & bit != 0) == rising;
                let peer = wrap((me ^ bit) + root, size);
                team.pass(peer, Payload::new(buffer.clone(), sends)).await?;
            }
            bit = if rising { bit * 2 } else { bit / 2 };
        }
        Ok(())
    }
}
