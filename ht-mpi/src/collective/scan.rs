//! Prefix reductions.

use ht_core::internal::Buffer as _;

use super::packed::{Scratch, deliver, pieces};
use super::team::Way;
use super::{Collective, Team};
use crate::Result;
use crate::buffer::RawBuffer;
use crate::op::Reduction;
#[cfg(feature = "host")]
use {
    super::direct::{self, Audience},
    crate::{comm::Communicator, engine::Engine},
};

/// `MPI_Scan` and `MPI_Exscan`.
pub struct Scan {
    /// This rank's operand.
    pub send: RawBuffer,
    /// As long as the operand. Rank 0 of an exclusive scan does not use it.
    pub receive: RawBuffer,
    /// The operation, for the buffers' datatype.
    pub reduction: Reduction<'static>,
    /// Whether a rank's result covers its own operand.
    pub inclusive: bool,
}

impl Collective for Scan {
    /// Ranks whose numbers differ in one bit swap the totals of their aligned blocks.
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let (rank, size, reduction) = (team.rank(), team.size(), &self.reduction);
        let most = team.piece(reduction.unit(), 3).min(self.send.len());
        let scratch = Scratch::new(team.store(), 3, most)?;
        let [total, prefix, incoming] = [0, 1, 2].map(|index| scratch.at(index * most));
        for piece in pieces(self.send.len(), most) {
            let len = piece.len();
            let mut has_prefix = self.inclusive;
            // SAFETY: the piece lies within both buffers, and is a whole number of units. It fits
            // each third of the scratch memory, which outlives the messages.
            unsafe {
                self.send.pack(piece.start, total, len);
                prefix.copy_from_nonoverlapping(total, len);
                let mut width = 1;
                while width < size {
                    let peer = rank ^ width;
                    width *= 2;
                    // A total is of use only if its block is whole and some rank follows it.
                    let total_needed = (rank | (width - 1)) + 1 < size;
                    if peer >= size {
                        continue;
                    }
                    let sent = (rank < peer || total_needed)
                        .then(|| team.start(Way::Out, peer, RawBuffer::bytes(total, len)))
                        .transpose()?;
                    if peer < rank || total_needed {
                        let message = RawBuffer::bytes(incoming, len);
                        team.pass(Way::In, peer, message).await?;
                    }
                    if let Some(sent) = sent {
                        sent.await?;
                    }
                    if peer < rank && has_prefix {
                        reduction.combine(incoming, prefix, prefix, len)?;
                    } else if peer < rank {
                        prefix.copy_from_nonoverlapping(incoming, len);
                        has_prefix = true;
                    }
                    if total_needed && peer < rank {
                        reduction.combine(incoming, total, total, len)?;
                    } else if total_needed {
                        reduction.combine(total, incoming, total, len)?;
                    }
                }
                if has_prefix {
                    deliver(&self.receive, piece.start, prefix, len);
                }
            }
        }
        Ok(())
    }

    #[cfg(feature = "host")]
    fn through_region(&self, engine: &Engine, comm: &Communicator) -> Result<bool> {
        let receive = (self.inclusive || comm.rank() != 0).then_some((&self.receive, 0));
        let audience = Audience::Prefixes {
            inclusive: self.inclusive,
        };
        direct::reduce(engine, comm, &self.send, receive, &self.reduction, audience)
    }
}
