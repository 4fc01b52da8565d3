//! Collectives in which every pair of ranks exchanges equal blocks.
//!
//! A pair has two cells, and a rank fills next the cell that it has just read. Those lines are in
//! its own cache by then, so each crosses between the cores once an exchange, where a buffer with
//! a fixed writer crosses twice. Nor need a rank wait to hear that its last block was read.

use ht_core::internal::Buffer as _;
use ht_core::{LINE, Region};

use super::RADIX;
use super::lines::{CHUNK, Call};
use super::pool::{self, Room};
use super::signature::Kind;
use crate::Result;
use crate::buffer::RawBuffer;
use crate::collective::Blocks;
use crate::collective::packed::{copy, pieces};
use crate::collective::team::check_length;
use crate::comm::Communicator;
use crate::engine::Engine;

/// Longer blocks are better off as messages, which are copied only once.
const LARGEST_BLOCK: usize = 256 << 10;
/// The bytes in all the cells that one rank fills.
const RANK_SHARE: usize = 2 * CHUNK;

/// A cell for each ordered pair of ranks.
pub(super) struct Table<'a> {
    region: Region<'a>,
    ranks: usize,
    is_traded: bool,
}

impl<'a> Table<'a> {
    pub fn new(region: Region<'a>, ranks: usize, is_traded: bool) -> Self {
        Self {
            region,
            ranks,
            is_traded,
        }
    }

    /// The bytes that the table of so many ranks takes.
    pub fn bytes(ranks: usize) -> usize {
        ranks * (ranks - 1) * Self::cell_bytes(ranks)
    }

    /// For two ranks it is a [`CHUNK`].
    #[inline]
    pub fn cell_bytes(ranks: usize) -> usize {
        (RANK_SHARE / ranks) & !(LINE - 1)
    }

    /// The cell that `from` fills for `to` in this trade.
    #[inline]
    pub fn cell(&self, from: usize, to: usize) -> *mut u8 {
        let (row, column) = if self.is_traded {
            (to, from)
        } else {
            (from, to)
        };
        let index = row * (self.ranks - 1) + column - usize::from(column > row);
        let bytes = Self::cell_bytes(self.ranks);
        self.region.pointer(index * bytes, bytes)
    }
}

pub(crate) fn all_to_all(
    engine: &Engine,
    comm: &Communicator,
    send: Option<&Blocks>,
    receive: &Blocks,
) -> Result<bool> {
    let blocks = send.unwrap_or(receive);
    let Some(len) = blocks.even_len() else {
        return Ok(false);
    };
    let outgoing = |peer| blocks.get(peer);
    trade(engine, comm, (Kind::AllToAll, len), outgoing, receive)
}

pub(crate) fn all_gather(
    engine: &Engine,
    comm: &Communicator,
    send: Option<&RawBuffer>,
    receive: &Blocks,
) -> Result<bool> {
    let mine = send.map_or_else(|| receive.get(comm.rank()), RawBuffer::clone);
    let what = (Kind::AllGather, mine.len());
    trade(engine, comm, what, |_| mine.clone(), receive)
}

/// Gives each rank its `outgoing` block of `len` bytes.
fn trade(
    engine: &Engine,
    comm: &Communicator,
    (kind, len): (Kind, usize),
    outgoing: impl Fn(usize) -> RawBuffer,
    receive: &Blocks,
) -> Result<bool> {
    let (rank, size) = (comm.rank(), comm.size());
    let Some(expected) = receive.even_len().filter(|_| size <= RADIX) else {
        return Ok(false);
    };
    if len > LARGEST_BLOCK {
        return pool::decline(engine, comm);
    }
    let (room, mut copied) = (Room::Table.for_bytes(len * size), None);
    let traded = pool::with_lines(engine, comm, (kind, len), room, |call: &mut Call<'_>| {
        if len == 0 {
            return call.skip();
        }
        let others = call.others();
        for piece in pieces(len, Table::cell_bytes(size)) {
            let step = call.next_step();
            let table = (room == Room::Table)
                .then(|| call.next_table())
                .transpose()?;
            let inline = if table.is_some() { 0 } else { len * size };
            let slot = call.open(step, inline)?;
            for peer in others.iter(size) {
                let cell = table.as_ref().map(|table| table.cell(rank, peer));
                let to = cell.unwrap_or(slot.wrapping_add(peer * len));
                // SAFETY: the piece lies within the block, and fits its cell or part of the slot.
                unsafe { outgoing(peer).pack(piece.start, to, piece.len()) };
            }
            call.post(step, others);
            // While the other ranks catch up.
            copied.get_or_insert_with(|| copy(&outgoing(rank), &receive.get(rank)));
            let kept = piece.end.min(expected).saturating_sub(piece.start);
            for peer in others.iter(size) {
                let slot = call.read(step, peer, inline)?;
                let cell = table.as_ref().map(|table| table.cell(peer, rank));
                let from = cell.map_or(slot.wrapping_add(rank * len), <*mut u8>::cast_const);
                // SAFETY: as above, for as much of the piece as the block has room for.
                unsafe { receive.get(peer).unpack(piece.start, from, kept) };
            }
            call.finish(step, others.iter(size));
        }
        Ok(())
    })?;
    // These mistakes are this rank's alone, and leave the lines in step.
    if traded {
        copied.unwrap_or(Ok(()))?;
        check_length(len, expected, rank)?;
    }
    Ok(traded)
}
