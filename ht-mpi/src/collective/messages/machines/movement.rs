//! Barrier, broadcast and allgather across machines.

use core::ops::Range;
use std::vec::Vec;

use super::super::exchange::swap;
use super::super::tree::Flow;
use super::super::{Payload, Team};
use super::shape::{Doubling, Tree, parent, subtrees};
use crate::Result;
use crate::buffer::{BlocksMut, BufferMut, Scratch};
use crate::comm::Placement;

pub(super) async fn walk(
    team: &Team<'_>,
    placement: &Placement,
    buffer: &BufferMut<'_>,
    root: usize,
    flow: Flow,
) -> Result<()> {
    let tree = match flow {
        Flow::ToRootAndBack => Tree::local(placement, team.rank()),
        _ => Tree::whole(placement, team.rank(), root),
    };
    if flow != Flow::FromRoot {
        for child in &tree.children {
            team.pass(child[0], Payload::In(buffer.clone())).await?;
        }
        if let Some(parent) = tree.parent {
            team.pass(parent, Payload::Out(buffer.clone().into()))
                .await?;
        }
    }
    if flow == Flow::ToRootAndBack && tree.parent.is_none() {
        among_heads(team, placement, |_| BufferMut::EMPTY).await?;
    }
    match flow {
        Flow::ToRoot => Ok(()),
        _ => down(team, &tree, buffer).await,
    }
}

/// Passes `buffer` from the tree's root to all.
pub(super) async fn down(team: &Team<'_>, tree: &Tree, buffer: &BufferMut<'_>) -> Result<()> {
    if let Some(parent) = tree.parent {
        team.pass(parent, Payload::In(buffer.clone())).await?;
    }
    for child in tree.children.iter().rev() {
        team.pass(child[0], Payload::Out(buffer.clone().into()))
            .await?;
    }
    Ok(())
}

/// Gives each head the data of all machines. `data_of` gives that of several machines, as one buffer.
async fn among_heads<'a>(
    team: &Team<'_>,
    placement: &Placement,
    data_of: impl Fn(Range<usize>) -> BufferMut<'a>,
) -> Result<()> {
    let (machine, head) = (placement.find(team.rank()).0, |machine| {
        placement.on(machine)[0]
    });
    let (doubling, all) = (Doubling::new(placement, machine), 0..placement.machines());
    if let Some(deputy) = doubling.deputy() {
        (team.pass(
            head(deputy),
            Payload::Out(data_of(machine..machine + 1).into()),
        ))
        .await?;
        return team.pass(head(deputy), Payload::In(data_of(all))).await;
    }
    if let Some(client) = doubling.client() {
        (team.pass(head(client), Payload::In(data_of(client..client + 1)))).await?;
    }
    for round in doubling.rounds() {
        let partner = head(round.partner);
        swap(
            team,
            (partner, data_of(round.ours).into()),
            (partner, data_of(round.theirs)),
        )
        .await?;
    }
    match doubling.client() {
        Some(client) => {
            team.pass(head(client), Payload::Out(data_of(all).into()))
                .await
        }
        None => Ok(()),
    }
}

/// The blocks travel packed in a row, in the order of the placement.
pub(super) async fn all_gather(
    team: &Team<'_>,
    placement: &Placement,
    all: &BlocksMut<'_>,
) -> Result<()> {
    let ends = placement.ranks().iter().scan(0usize, |end, &rank| {
        *end = end.saturating_add(all.len_of(rank));
        Some(*end)
    });
    let starts: Vec<_> = [0].into_iter().chain(ends).collect();
    let scratch = Scratch::new(team.store(), starts[team.size()])?;
    let blocks = |places: Range<usize>| {
        let start = starts[places.start];
        scratch.bytes().part(start, starts[places.end] - start)
    };
    let (machine, index) = placement.find(team.rank());
    let (members, first) = (
        placement.on(machine),
        placement.span(machine..machine).start,
    );
    let mut held = first + index..first + index + 1;
    let own = held.start;
    all.get(team.rank()).pack(0, blocks(held.clone()));
    for subtree in subtrees(index, members.len()) {
        held.end = first + subtree.end;
        let room = blocks(first + subtree.start..held.end);
        (team.pass(members[subtree.start], Payload::In(room.into()))).await?;
    }
    match parent(index) {
        Some(parent) => {
            team.pass(members[parent], Payload::Out((*blocks(held)).into()))
                .await?
        }
        None => among_heads(team, placement, |it| blocks(placement.span(it)).into()).await?,
    }
    down(
        team,
        &Tree::local(placement, team.rank()),
        &scratch.bytes().into(),
    )
    .await?;
    for (place, &rank) in placement
        .ranks()
        .iter()
        .enumerate()
        .filter(|&(place, _)| place != own)
    {
        all.get(rank).unpack(0, *blocks(place..place + 1));
    }
    Ok(())
}
