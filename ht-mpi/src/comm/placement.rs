//! Which machines the members of a communicator are on.

use core::ops::Range;
use std::collections::BTreeMap;
use std::vec::Vec;

use super::Communicator;
use crate::engine::Engine;

/// The members by machine. Machines are numbered in the order of their first members.
pub struct Placement {
    /// Those of each machine together, and in rank order.
    ranks: Vec<usize>,
    /// Where each machine's start there, and then the end.
    starts: Vec<usize>,
}

impl Placement {
    /// `machines` has any name of its machine for each member.
    pub fn new(machines: impl Iterator<Item = u64>) -> Self {
        let (mut numbers, mut members) = (BTreeMap::new(), Vec::<Vec<usize>>::new());
        for (rank, machine) in machines.enumerate() {
            let number = *numbers.entry(machine).or_insert(members.len());
            members.resize_with(numbers.len(), Vec::new);
            members[number].push(rank);
        }
        let ends = members.iter().scan(0, |end, ranks| {
            *end += ranks.len();
            Some(*end)
        });
        Self {
            starts: [0].into_iter().chain(ends).collect(),
            ranks: members.concat(),
        }
    }

    pub fn machines(&self) -> usize {
        self.starts.len() - 1
    }

    /// All members, by machine.
    pub fn ranks(&self) -> &[usize] {
        &self.ranks
    }

    /// Where the members of those `machines` lie in [`ranks`](Self::ranks).
    pub fn span(&self, machines: Range<usize>) -> Range<usize> {
        self.starts[machines.start]..self.starts[machines.end]
    }

    pub fn on(&self, machine: usize) -> &[usize] {
        &self.ranks[self.span(machine..machine + 1)]
    }

    /// The machine of a member, and its place among the members there.
    pub fn find(&self, rank: usize) -> (usize, usize) {
        let found = |machine| Some((machine, self.on(machine).binary_search(&rank).ok()?));
        (0..self.machines())
            .find_map(found)
            .expect("it is a member")
    }
}

impl Communicator {
    /// That of its local group, if the members are on several machines.
    #[inline]
    pub fn placement(&self, engine: &Engine) -> Option<&Placement> {
        engine.fabric().network()?;
        let machines = || Placement::new(self.group().peers().map(|peer| engine.machine_of(peer)));
        Some(self.linux().placement.call_once(machines)).filter(|it| it.machines() > 1)
    }
}
