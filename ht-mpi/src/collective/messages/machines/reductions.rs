//! Reductions across machines. They give the bits that they give on one.

use core::ops::Range;
use std::vec::Vec;

use super::super::exchange::{exchange, swap};
use super::super::reduce::room_to_pack;
use super::super::{Payload, Team};
use super::movement::down;
use super::partials::{Partials, subtrees_of};
use super::shape::{Doubling, Tree};
use crate::Result;
use crate::buffer::{BufferMut, BytesMut, Scratch};
use crate::collective::packed::{deliver, pieces, view};
use crate::collective::{Operands, ReduceScatter};
use crate::comm::Placement;

/// About how many bytes of partial results a head works on at once.
const WORKING_SET: usize = 4 << 20;
const SMALLEST_PIECE: usize = 4096;
/// From this many bytes, two heads each take half of the work, and swap the results later.
const HALVING: usize = 64 << 10;

/// Runs `finish` for each piece, with what this rank and its children in `tree` come to. `result`
/// is empty if this rank will not have the result.
async fn in_pieces(
    (team, placement): (&Team<'_>, &Placement),
    (operands, result): (&Operands<'_>, BytesMut<'_>),
    (tree, is_whole): (&Tree, bool),
    mut finish: impl AsyncFnMut(Partials<'_>, BytesMut<'_>) -> Result<()>,
) -> Result<()> {
    let (send, reduction) = (&operands.send, &operands.reduction);
    let most = piece_length(placement, operands).min(send.len());
    let packed = Scratch::new(team.store(), send.contiguous().map_or(most, |_| 0))?;
    for piece in pieces(send.len(), most) {
        let operand = match send.contiguous() {
            Some(bytes) => bytes.part(piece.start, piece.len()),
            None => view(send, piece.start, packed.bytes().part(0, piece.len())),
        };
        let result = if result.len() == 0 {
            result
        } else {
            result.part(piece.start, piece.len())
        };
        let mut partials = Partials::new(
            (reduction, team.store()),
            (team.rank(), team.size()),
            operand,
            result,
        );
        for (index, child) in tree.children.iter().enumerate() {
            let is_last = is_whole && tree.parent.is_none() && index + 1 == tree.children.len();
            take_in(team, &mut partials, child, is_last).await?;
        }
        match tree.parent {
            Some(parent) => hand_on(team, &partials, parent).await?,
            None => finish(partials, result).await?,
        }
    }
    Ok(())
}

fn piece_length(
    placement: &Placement,
    Operands {
        send, reduction, ..
    }: &Operands<'_>,
) -> usize {
    let size = placement.ranks().len();
    let values = match () {
        _ if reduction.is_exact() || send.len() <= SMALLEST_PIECE => 1,
        // Machines that follow each other merge into as few subtrees as one has.
        _ if placement.ranks().is_sorted() => {
            let count = |machine| subtrees_of(placement.on(machine), size).len();
            (0..placement.machines()).map(count).max().unwrap_or(1)
        }
        _ => size / 2,
    };
    ((WORKING_SET / values).max(SMALLEST_PIECE) / reduction.unit()).max(1) * reduction.unit()
}

/// Merges what `ranks` come to, which the first of them sends.
async fn take_in(
    team: &Team<'_>,
    partials: &mut Partials<'_>,
    ranks: &[usize],
    is_last: bool,
) -> Result<()> {
    let shape = partials.shape_of(ranks);
    let room = partials.room(shape.len(), partials.range().len())?;
    team.pass(ranks[0], Payload::In(room.bytes().into()))
        .await?;
    partials.merge(&shape, room, is_last)
}

async fn hand_on(team: &Team<'_>, partials: &Partials<'_>, to: usize) -> Result<()> {
    let mut spare = None;
    let values = partials.packed(partials.range(), &mut spare)?;
    team.pass(to, Payload::Out(values.into())).await
}

pub(super) async fn reduce(
    team: &Team<'_>,
    placement: &Placement,
    operands: &Operands<'_>,
    receive: &BufferMut<'_>,
    root: usize,
) -> Result<()> {
    let (tree, scratch) = (
        Tree::whole(placement, team.rank(), root),
        room_to_pack(team, receive)?,
    );
    let result = receive.contiguous().unwrap_or(scratch.bytes());
    in_pieces(
        (team, placement),
        (operands, result),
        (&tree, true),
        async |_, _| Ok(()),
    )
    .await?;
    if team.rank() == root {
        deliver(receive, 0, *result);
    }
    Ok(())
}

/// Gives each head the whole `result`.
async fn reduce_at_heads(
    (team, placement): (&Team<'_>, &Placement),
    (operands, result): (&Operands<'_>, BytesMut<'_>),
    tree: &Tree,
) -> Result<()> {
    let unit = operands.reduction.unit();
    in_pieces(
        (team, placement),
        (operands, result),
        (tree, false),
        async |partials, result| among_heads((team, placement), partials, result, unit).await,
    )
    .await
}

async fn among_heads(
    (team, placement): (&Team<'_>, &Placement),
    mut partials: Partials<'_>,
    result: BytesMut<'_>,
    unit: usize,
) -> Result<()> {
    let (machine, head) = (placement.find(team.rank()).0, |machine| {
        placement.on(machine)[0]
    });
    let doubling = Doubling::new(placement, machine);
    if let Some(deputy) = doubling.deputy() {
        hand_on(team, &partials, head(deputy)).await?;
        return team.pass(head(deputy), Payload::In(result.into())).await;
    }
    if let Some(client) = doubling.client() {
        take_in(team, &mut partials, placement.on(client), false).await?;
    }
    let mut halvings = Vec::new();
    for round in doubling.rounds() {
        let (partner, all) = (head(round.partner), partials.range());
        let (mut kept, mut given) = (all.clone(), all.clone());
        let is_last = round.ours.len() + round.theirs.len() == placement.machines();
        // In the last round it would save no traffic.
        if !is_last && all.len() >= HALVING.max(2 * unit) {
            let middle = all.start + all.len() / unit / 2 * unit;
            (kept.end, given.start) = (middle, middle);
            if round.partner < machine {
                (kept, given) = (given, kept);
            }
            halvings.push((partner, kept.clone(), given.clone()));
        }

        let shape = partials.shape_of(&placement.ranks()[placement.span(round.theirs)]);
        let (room, mut spare) = (partials.room(shape.len(), kept.len())?, None);
        let ours = partials.packed(given, &mut spare)?;
        swap(team, (partner, ours.into()), (partner, room.bytes().into())).await?;
        partials.narrow(kept);
        partials.merge(&shape, room, is_last)?;
    }
    let part = |bytes: Range<usize>| result.part(bytes.start, bytes.len());
    for (partner, kept, given) in halvings.into_iter().rev() {
        swap(
            team,
            (partner, (*part(kept)).into()),
            (partner, part(given).into()),
        )
        .await?;
    }
    match doubling.client() {
        Some(client) => {
            team.pass(head(client), Payload::Out((*result).into()))
                .await
        }
        None => Ok(()),
    }
}

pub(super) async fn all_reduce(
    team: &Team<'_>,
    placement: &Placement,
    operands: &Operands<'_>,
) -> Result<()> {
    let (tree, receive) = (Tree::local(placement, team.rank()), &operands.receive);
    let scratch = room_to_pack(team, receive)?;
    let result = receive.contiguous().unwrap_or(scratch.bytes());
    reduce_at_heads((team, placement), (operands, result), &tree).await?;
    down(team, &tree, &result.into()).await?;
    deliver(receive, 0, *result);
    Ok(())
}

pub(super) async fn reduce_scatter(
    team: &Team<'_>,
    placement: &Placement,
    plan: &ReduceScatter<'_>,
) -> Result<()> {
    let (operands, rank) = (&plan.0, team.rank());
    let (tree, members) = (
        Tree::local(placement, rank),
        placement.on(placement.find(rank).0),
    );
    let whole = Scratch::new(
        team.store(),
        if rank == members[0] {
            operands.send.len()
        } else {
            0
        },
    )?;
    reduce_at_heads((team, placement), (operands, whole.bytes()), &tree).await?;
    if rank != members[0] {
        let incoming = |peer| (peer == members[0]).then(|| operands.receive.clone());
        return exchange(team, &|_| None, &incoming).await;
    }
    let part = |peer| {
        *whole
            .bytes()
            .part(plan.part_of(peer).start, plan.part_of(peer).len())
    };
    operands.receive.unpack(0, part(rank));
    let outgoing = |peer| (members[1..].binary_search(&peer).ok()).map(|_| part(peer).into());
    exchange(team, &outgoing, &|_| None).await
}
