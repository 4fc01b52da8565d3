//! Prefix reductions by messages.

use super::{Payload, Team};
use crate::Result;
use crate::buffer::Scratch;
use crate::collective::packed::{deliver, pieces};
use crate::collective::{Audience, Collective, Plan, Scan};

impl Collective for Scan<'_> {
    #[inline(always)]
    fn plan(&self) -> Plan<'_> {
        Plan::Reduce(&self.0, Audience::Prefixes { inclusive: self.1 })
    }

    /// Ranks whose numbers differ in one bit swap the totals of their aligned blocks.
    async fn by_messages(&self, team: &Team<'_>) -> Result<()> {
        let (rank, size, Self(operands, inclusive)) = (team.rank(), team.size(), self);
        let (send, reduction) = (&operands.send, &operands.reduction);
        let most = team.piece(reduction.unit(), 3).min(send.len());
        let scratch = Scratch::new(team.store(), most.saturating_mul(3))?;
        for piece in pieces(send.len(), most) {
            let [total, prefix, incoming] =
                [0, 1, 2].map(|index| scratch.bytes().part(index * most, piece.len()));
            send.pack(piece.start, total);
            prefix.copy_from(*total);
            let (mut has_prefix, mut width) = (*inclusive, 1);
            while width < size {
                let peer = rank ^ width;
                width *= 2;
                // A total is of use only if its block is whole and some rank follows it.
                let total_needed = (rank | (width - 1)) + 1 < size;
                if peer >= size {
                    continue;
                }
                let sent = (rank < peer || total_needed)
                    .then(|| team.start(peer, Payload::Out((*total).into())))
                    .transpose()?;
                if peer < rank || total_needed {
                    team.pass(peer, Payload::In(incoming.into())).await?;
                }
                if let Some(sent) = sent {
                    sent.await?;
                }
                if peer < rank && has_prefix {
                    reduction.apply(*incoming, *prefix, prefix)?;
                } else if peer < rank {
                    prefix.copy_from(*incoming);
                    has_prefix = true;
                }
                if total_needed && peer < rank {
                    reduction.apply(*incoming, *total, total)?;
                } else if total_needed {
                    reduction.apply(*total, *incoming, total)?;
                }
            }
            if has_prefix {
                deliver(&operands.receive, piece.start, *prefix);
            }
        }
        Ok(())
    }
}
