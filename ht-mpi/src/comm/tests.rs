//! Groups and topologies against plain models. What needs several ranks is in the scenarios.

use std::sync::Arc;
use std::vec::Vec;

use ht_core::internal::{Arena, Store};

use super::*;
use crate::ErrorClass;
use crate::group::*;

static ARENA: Arena<{ 1 << 20 }> = Arena::new();

fn store() -> Store {
    &ARENA
}

fn group(members: &[usize]) -> Group {
    Group::from_peers(
        store(),
        members
            .iter()
            .copied()
            .map(crate::group::Peer::of_world_rank),
    )
    .unwrap()
}

fn random_members(rng: &mut fastrand::Rng, below: usize) -> Vec<usize> {
    let mut members: Vec<_> = (0..below).collect();
    if rng.bool() {
        rng.shuffle(&mut members);
    }
    let start = rng.usize(..=below);
    members[start..rng.usize(start..=below)].to_vec()
}

#[track_caller]
fn assert_members(group: crate::Result<Group>, expected: impl Iterator<Item = usize>) {
    let (group, expected) = (group.unwrap(), Vec::from_iter(expected));
    assert_eq!(Vec::from_iter(group.world_ranks()), expected);
    for world in 0..14 {
        assert_eq!(
            group.rank_of(world),
            expected.iter().position(|&m| m == world)
        );
    }
}

#[test]
fn set_operations_match_lists() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let (a, b) = (random_members(&mut rng, 12), random_members(&mut rng, 12));
        let (left, right) = (group(&a), group(&b));
        let all = a.iter().copied();
        let added = b.iter().copied().filter(|m| !a.contains(m));
        assert_members(left.union(&right), all.clone().chain(added));
        assert_members(
            left.intersection(&right),
            all.clone().filter(|m| b.contains(m)),
        );
        assert_members(
            left.difference(&right),
            all.clone().filter(|m| !b.contains(m)),
        );

        let picks = random_members(&mut rng, a.len());
        assert_members(left.include(picks.clone()), picks.iter().map(|&i| a[i]));
        let rest = (0..a.len()).filter(|i| !picks.contains(i)).map(|i| a[i]);
        assert_members(left.exclude(picks.clone()), rest);

        let expected = match a.len() == b.len() && a.iter().all(|m| b.contains(m)) {
            _ if a == b => Comparison::Identical,
            true => Comparison::Similar,
            false => Comparison::Unequal,
        };
        assert_eq!(left.compare(&right), expected);
    }
}

#[test]
fn bad_ranks_are_refused() {
    let four = group(&[9, 2, 4, 7]);
    for result in [
        four.include([4]),
        four.include([1, 1]),
        four.exclude([0, 3, 0]),
        four.include((0..4).cycle()),
        Group::EMPTY.include([0]),
    ] {
        assert_eq!(result.unwrap_err().class(), ErrorClass::Rank);
    }
}

#[test]
fn contexts_are_distinct() {
    let fixed = [
        Context::WORLD,
        Context::SELF,
        Context::PARENTLESS,
        Context::PENDING,
    ];
    let made = [0, 1, 4095].map(|rank| [0, 1, 1 << 40].map(|n| Context::unique(rank, n)));
    let all = fixed.iter().chain(made.as_flattened());
    let all: Vec<_> = all.flat_map(|c| (0..4).map(|n| c.channel(n))).collect();
    assert_eq!(
        std::collections::HashSet::<_>::from_iter(&all).len(),
        all.len()
    );
}

/// The lowest list, in dictionary order, of `count` descending factors of `number`.
fn best_factors(number: usize, count: usize) -> Vec<usize> {
    if count == 1 {
        return [number].into();
    }
    let candidates = (1..=number).filter(|&d| number.is_multiple_of(d)).map(|d| {
        let mut factors = best_factors(number / d, count - 1);
        factors.push(d);
        factors.sort_by(|a, b| b.cmp(a));
        factors
    });
    candidates.min().unwrap()
}

#[test]
fn dimensions_are_balanced() {
    for (ranks, count) in (1..=400).flat_map(|ranks| (1..=4).map(move |count| (ranks, count))) {
        let mut lengths = std::vec![0; count];
        balance_dimensions(ranks, &mut lengths).unwrap();
        assert_eq!(lengths, best_factors(ranks, count));
    }
    for ranks in [i32::MAX as usize, 1 << 30, 2_095_133_040, 720_720 * 2_971] {
        for count in [2, 3, 7, 50] {
            let mut lengths = std::vec![0; count];
            balance_dimensions(ranks, &mut lengths).unwrap();
            assert_eq!(lengths.iter().product::<usize>(), ranks);
        }
    }
    for mut lengths in [[0, 3], [2, 2], [usize::MAX, 2]] {
        let error = balance_dimensions(8, &mut lengths).unwrap_err();
        assert_eq!(error.class(), ErrorClass::Dims);
    }
}

#[test]
fn a_grid_wraps_only_periodic_dimensions() {
    let dimensions = [
        Dimension::bounded(2),
        Dimension::periodic(3),
        Dimension::bounded(4),
    ];
    let grid = Grid::new(store(), dimensions, 24).unwrap();
    assert!(grid.coordinates(23).unwrap().eq([1, 2, 3]));
    assert_eq!(grid.rank_at(&[1, -1, 3]), Ok(23));
    assert_eq!(
        grid.rank_at(&[2, 0, 0]).unwrap_err().class(),
        ErrorClass::Arg
    );
    assert_eq!(grid.shift(0, 0, 1), Ok((None, Some(12))));
    assert_eq!(grid.shift(0, 1, -4), Ok((Some(4), Some(8))));
    assert_eq!(grid.shift(1, 2, isize::MIN), Ok((None, None)));

    let (slice, members) = grid.slice(17, &[true, false, true]).unwrap();
    assert_eq!(slice.dimensions(), [dimensions[0], dimensions[2]]);
    assert_eq!(*members, [4, 5, 6, 7, 16, 17, 18, 19]);

    let topology = Topology::of_grid(store(), grid, 3).unwrap();
    let expected = [None, Some(15), Some(11), Some(7), Some(2), None];
    assert!(topology.incoming().eq(expected) && topology.outgoing().eq(expected));
}

#[test]
fn attributes_are_dropped_once() {
    #[derive(Clone)]
    struct Inherited(Arc<()>);
    impl Attribute for Inherited {
        fn duplicate(&self) -> Option<Self> {
            Some(self.clone())
        }
    }

    let token = Arc::new(());
    let [first, second] = [0, 1].map(|_| Communicator::self_only(store(), 0).unwrap());
    for _ in 0..2 {
        first.set_attribute(Inherited(token.clone())).unwrap();
    }
    first.copy_extras_to(&second).unwrap();
    assert_eq!(Arc::strong_count(&token), 3);
    assert!(Arc::ptr_eq(
        &second.attribute::<Inherited>().unwrap().0,
        &token
    ));
    assert!(first.remove_attribute::<Inherited>() && !first.remove_attribute::<Inherited>());
    drop(second);
    assert_eq!(Arc::strong_count(&token), 1);
}
