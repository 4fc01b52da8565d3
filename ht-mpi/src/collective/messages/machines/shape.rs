//! Who meets whom: binomial trees, and the rounds in which the machines' heads pair off.

use core::ops::Range;
use std::vec::Vec;

use crate::collective::packed::wrap;
use crate::comm::Placement;

/// The parent of `index` in a binomial tree whose root is 0.
pub(super) fn parent(index: usize) -> Option<usize> {
    (index != 0).then(|| index & (index - 1))
}

/// The subtrees below `index` in a tree of so many, the smallest first. Each starts with its root.
pub(super) fn subtrees(
    index: usize,
    count: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> {
    let levels = index
        .trailing_zeros()
        .min(count.next_power_of_two().ilog2());
    let subtree = move |level: u32| index + (1 << level)..count.min(index + (2 << level));
    (0..levels).map(subtree).filter(|it| !it.is_empty())
}

/// A rank's edges in a tree over its machine's members and, above those trees, one over the heads.
pub(super) struct Tree {
    pub parent: Option<usize>,
    /// The nearest first. Each has the ranks of its subtree, and is the first of those.
    pub children: Vec<Vec<usize>>,
}

impl Tree {
    /// The tree of the machine of `rank` alone, under its first member.
    pub fn local(placement: &Placement, rank: usize) -> Self {
        let (machine, index) = placement.find(rank);
        Self::among(placement.on(machine), index, 0)
    }

    fn among(members: &[usize], index: usize, head: usize) -> Self {
        let count = members.len();
        let (own, member) = (wrap(index + count - head, count), |it| {
            members[wrap(it + head, count)]
        });
        Self {
            parent: parent(own).map(member),
            children: subtrees(own, count)
                .map(|it| it.map(member).collect())
                .collect(),
        }
    }

    /// The tree of all members under `root`, which is its machine's head.
    pub fn whole(placement: &Placement, rank: usize, root: usize) -> Self {
        let ((machine, index), (first, root_index)) = (placement.find(rank), placement.find(root));
        let head = if machine == first { root_index } else { 0 };
        let mut tree = Self::among(placement.on(machine), index, head);
        if index == head {
            let count = placement.machines();
            let (own, members) = (wrap(machine + count - first, count), |it| {
                placement.on(wrap(it + first, count))
            });
            tree.parent = parent(own).map(|it| if it == 0 { root } else { members(it)[0] });
            let ranks = |machines: Range<usize>| machines.flat_map(members).copied().collect();
            tree.children.extend(subtrees(own, count).map(ranks));
        }
        tree
    }
}

/// Recursive doubling among any number of machines. The first few pair up, so that a power of two is
/// left: the odd one of each pair acts for both.
#[derive(Clone, Copy)]
pub(super) struct Doubling {
    pairs: usize,
    players: usize,
    machine: usize,
}

/// One machine's part in a round.
pub(super) struct Round {
    pub partner: usize,
    /// The machines that each side acts for by now.
    pub ours: Range<usize>,
    pub theirs: Range<usize>,
}

impl Doubling {
    pub fn new(placement: &Placement, machine: usize) -> Self {
        let players = 1 << placement.machines().ilog2();
        Self {
            pairs: placement.machines() - players,
            players,
            machine,
        }
    }

    /// The machine that acts for this one.
    pub fn deputy(self) -> Option<usize> {
        (self.machine < 2 * self.pairs && self.machine.is_multiple_of(2))
            .then_some(self.machine + 1)
    }

    /// The machine that this one acts for.
    pub fn client(self) -> Option<usize> {
        (self.machine < 2 * self.pairs && self.machine % 2 == 1).then(|| self.machine - 1)
    }

    /// For a machine that has no deputy.
    pub fn rounds(self) -> impl Iterator<Item = Round> {
        let own = (self.machine / 2).max(self.machine.saturating_sub(self.pairs));
        let first_of = move |player: usize| player + player.min(self.pairs);
        (0..self.players.ilog2()).map(move |round| {
            let block = |player: usize| {
                let first = player >> round << round;
                first_of(first)..first_of(first + (1 << round))
            };
            let partner = own ^ 1 << round;
            Round {
                partner: first_of(partner + 1) - 1,
                ours: block(own),
                theirs: block(partner),
            }
        })
    }
}
