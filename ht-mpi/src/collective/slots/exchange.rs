//! Pairwise exchanges of equal blocks.

use super::claim::{decline, with_slots};
use crate::Result;
use crate::buffer::Buffer;
use crate::collective::packed::{check_length, pieces};
use crate::collective::{Exchange, Pattern};
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::shm::{Kind, RADIX, Room, cell_bytes};

/// Longer blocks are better off as messages, which are copied only once.
const LARGEST_BLOCK: usize = 256 << 10;

pub(super) fn run(engine: &Engine, comm: &Communicator, plan: &Exchange<'_>) -> Result<bool> {
    let (rank, size) = (comm.rank(), comm.size());
    let (kind, receive) = match (plan.pattern, &plan.receive) {
        (Pattern::AllGather, Some(receive)) if size <= RADIX => (Kind::AllGather, receive),
        (Pattern::AllToAll, Some(receive)) if size <= RADIX => (Kind::AllToAll, receive),
        _ => return Ok(false),
    };
    let sent = plan.send.as_ref().unwrap_or(receive);
    let (Some(len), Some(expected)) = (sent.even_len(), receive.even_len()) else {
        return Ok(false);
    };
    if len > LARGEST_BLOCK {
        return decline(engine, comm);
    }
    let (room, mut copied) = (Room::Cells.for_bytes(len * size), None);
    let is_done = with_slots(engine, comm, (kind, room, len), |call, _| {
        if len == 0 {
            return call.skip();
        }
        let others = call.others();
        for piece in pieces(len, cell_bytes(size)) {
            let step = call.next_step();
            let cells = (room == Room::Cells)
                .then(|| call.next_cells())
                .transpose()?;
            let cell = |from, to| cells.map(|cells| cells.get(from, to, piece.len()));
            let inline = if cells.is_some() { 0 } else { len * size };
            let slot = call.open(step, inline)?;
            for peer in others.iter(size) {
                let to = cell(rank, peer).unwrap_or_else(|| slot.part(peer * len, len));
                (plan.outgoing(rank, peer).unwrap_or(Buffer::EMPTY)).pack(piece.start, to);
            }
            call.post(step, others);
            // While the other ranks catch up.
            copied.get_or_insert_with(|| plan.copy_own(rank));
            for peer in others.iter(size) {
                let slot = call.read(step, peer, inline)?;
                let from =
                    cell(peer, rank).map_or_else(|| slot.part(rank * len, len), |cell| *cell);
                receive.get(peer).unpack(piece.start, from);
            }
            call.finish(step, others.iter(size));
        }
        Ok(())
    })?;
    // These mistakes are this rank's alone, and leave the slots in step.
    if is_done {
        copied.unwrap_or(Ok(()))?;
        check_length(len, expected, rank)?;
    }
    Ok(is_done)
}
