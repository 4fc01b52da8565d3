//! Groups (MPI 5.0, section 7.3).

use core::cell::Cell;

use ht_mpi::internal::comm::{Comparison, Group};

use crate::prelude::*;

/// Gives the program a handle for `group`, which derives from `session`.
pub fn hand_out(session: MPI_Session, place: Out<MPI_Group>, group: Group) -> Result<()> {
    if group.is_empty() {
        place.set(MPI_GROUP_EMPTY);
        return Ok(());
    }
    place.set(MPI_Group::create(group)?);
    join_session(place.get().0, session)
}

pub fn comparison_code(comparison: Comparison) -> i32 {
    match comparison {
        Comparison::Identical => MPI_IDENT,
        Comparison::Congruent => MPI_CONGRUENT,
        Comparison::Similar => MPI_SIMILAR,
        Comparison::Unequal => MPI_UNEQUAL,
    }
}

/// The argument called `name`, as a rank. Its upper bound is the engine's to check.
pub fn to_rank(value: i32, name: &'static str) -> Result<usize> {
    usize::try_from(value).map_err(|_| Error::argument(ErrorClass::Rank, name, value))
}

pub fn to_ranks(values: &[i32], name: &'static str) -> Result<impl Iterator<Item = usize>> {
    (values.iter()).try_for_each(|&value| to_rank(value, name).map(drop))?;
    Ok(values.iter().map(|&value| value as usize))
}

pub fn rank_or(rank: Option<usize>, otherwise: i32) -> i32 {
    rank.map_or(otherwise, |rank| rank as i32)
}

/// The ranks of triplets of first, last and stride.
fn expand(ranges: &[[i32; 3]]) -> Result<impl Iterator<Item = usize>> {
    let count = |&[first, last, stride]: &[i32; 3]| {
        to_rank(first, "the first rank of a range")?;
        let (distance, stride) = (i64::from(last) - i64::from(first), i64::from(stride));
        if stride == 0 || distance * stride < 0 {
            return Err(Error::argument(
                ErrorClass::Arg,
                "the stride of a range",
                stride,
            ));
        }
        let steps = distance / stride;
        to_rank(
            (i64::from(first) + steps * stride) as i32,
            "the last rank of a range",
        )?;
        Ok(steps + 1)
    };
    ranges.iter().try_for_each(|range| count(range).map(drop))?;
    Ok(ranges.iter().flat_map(move |range @ &[first, _, stride]| {
        (0..count(range).unwrap_or(0)).map(move |step| (first + step as i32 * stride) as usize)
    }))
}

pub fn MPI_Group_size(group: &Group, size: Out<i32>) {
    size.set(group.len() as i32);
}

pub fn MPI_Group_rank(group: &Group, rank: Out<i32>) -> Result<()> {
    let me = MPI_COMM_WORLD.object("the world")?.rank();
    rank.set(rank_or(group.rank_of(me), MPI_UNDEFINED));
    Ok(())
}

/// Takes cells, since programs translate an array in place.
pub fn MPI_Group_translate_ranks(
    group1: &Group,
    _n: usize,
    ranks1: &[Cell<i32>],
    group2: &Group,
    ranks2: &[Cell<i32>],
) -> Result<()> {
    for (rank, place) in ranks1.iter().map(Cell::get).zip(ranks2) {
        place.set(match rank {
            MPI_PROC_NULL => MPI_PROC_NULL,
            _ => rank_or(
                group1.translate(to_rank(rank, "rank")?, group2)?,
                MPI_UNDEFINED,
            ),
        });
    }
    Ok(())
}

pub fn MPI_Group_compare(group1: &Group, group2: &Group, result: Out<i32>) {
    result.set(comparison_code(group1.compare(group2)));
}

pub fn MPI_Group_union(
    group1: MPI_Group,
    group2: MPI_Group,
    newgroup: Out<MPI_Group>,
) -> Result<()> {
    let union = group1.object("group1")?.union(group2.object("group2")?)?;
    let parent = if group1 == MPI_GROUP_EMPTY {
        group2
    } else {
        group1
    };
    hand_out(session_of(parent.0), newgroup, union)
}

/// Constructors of a group from a first one, whose session it takes, and further arguments.
macro_rules! constructors {
    ($(fn $name:ident = |$group:ident, $($argument:ident: $type:ty),*| $make:expr;)*) => {$(
        pub fn $name(first: MPI_Group, $($argument: $type,)* new: Out<MPI_Group>) -> Result<()> {
            let $group = first.object(stringify!($group))?;
            hand_out(session_of(first.0), new, $make?)
        }
    )*};
}

constructors! {
    fn MPI_Group_intersection = |group1, group2: &Group| group1.intersection(group2);
    fn MPI_Group_difference = |group1, group2: &Group| group1.difference(group2);
    fn MPI_Group_incl = |group, _n: usize, ranks: &[i32]| group.include(to_ranks(ranks, "rank")?);
    fn MPI_Group_excl = |group, _n: usize, ranks: &[i32]| group.exclude(to_ranks(ranks, "rank")?);
    fn MPI_Group_range_incl = |group, _n: usize, ranges: &[[i32; 3]]| group.include(expand(ranges)?);
    fn MPI_Group_range_excl = |group, _n: usize, ranges: &[[i32; 3]]| group.exclude(expand(ranges)?);
}

pub fn MPI_Group_free(group: Out<MPI_Group>) -> Result<()> {
    // Constructors return it, and programs free whatever those return.
    if group.get() == MPI_GROUP_EMPTY {
        group.set(MPI_GROUP_NULL);
        return Ok(());
    }
    free(group, "group")
}
