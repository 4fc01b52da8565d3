//! Pairwise exchanges of equal blocks.

use crate::Result;
use crate::buffer::Buffer;
use crate::collective::packed::{check_length, pieces};
use crate::collective::{Exchange, Pattern};
use crate::shm::{Call, INLINE, cell_bytes};

/// Longer blocks are better off as messages, which can be copied only once.
pub(super) const LARGEST_BLOCK: usize = 256 << 10;

/// The length of each block that a rank sends, if every rank has one of that length for each.
#[inline(always)]
pub(super) fn even_len(plan: &Exchange<'_>) -> Option<usize> {
    matches!(plan.pattern, Pattern::AllGather | Pattern::AllToAll).then_some(())?;
    let receive = plan.receive.as_ref()?;
    (receive.even_len()).and(plan.send.as_ref().unwrap_or(receive).even_len())
}

pub(super) async fn run(call: &mut Call<'_>, plan: &Exchange<'_>, len: usize) -> Result<()> {
    let (rank, size, others) = (call.rank, call.size, call.others());
    let mut copied = None;
    if len == 0 {
        call.skip().await?;
    }
    for piece in pieces(len, cell_bytes(size)) {
        let step = call.next_step();
        let cells = (len * size > INLINE)
            .then(|| call.next_cells())
            .transpose()?;
        let cell = |from, to| cells.map(|cells| cells.get(from, to, piece.len()));
        let inline = if cells.is_some() { 0 } else { len * size };
        let slot = call.open(step, inline).await?;
        for peer in others.iter(size) {
            let to = cell(rank, peer).unwrap_or_else(|| slot.part(peer * len, len));
            (plan.outgoing(rank, peer).unwrap_or(Buffer::EMPTY)).pack(piece.start, to);
        }
        call.post(step, others);
        // While the other ranks catch up.
        copied.get_or_insert_with(|| plan.copy_own(rank));
        for peer in others.iter(size) {
            let slot = call.read(step, peer, inline).await?;
            let from = cell(peer, rank).map_or_else(|| slot.part(rank * len, len), |cell| *cell);
            (plan.incoming(peer)).inspect(|block| block.unpack(piece.start, from));
        }
        call.finish(step, others.iter(size));
    }
    let expected = plan.receive.as_ref().map_or(0, |all| all.len_of(rank));
    // These mistakes are this rank's alone, and leave the slots in step.
    call.end();
    copied.unwrap_or(Ok(()))?;
    check_length(len, expected, rank)
}
