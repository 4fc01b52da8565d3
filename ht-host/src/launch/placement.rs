//! Which CPUs each rank gets.

use std::num::NonZeroUsize;

use crate::os::cpus::{self, Cpu};

/// A part of the machine, from the smallest to the largest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Unit {
    HardwareThread,
    Core,
    L1Cache,
    L2Cache,
    L3Cache,
    NumaNode,
    Package,
    Machine,
}

/// What a rank is confined to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    /// An equal share of the cores. Ranks that do not fit are not bound.
    #[default]
    Share,
    /// One such unit, each in turn.
    To(Unit),
    /// Nothing: the kernel places it.
    None,
}

/// How the ranks are dealt out to the parts of the machine, before they are bound within these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// What takes turns.
    pub unit: Unit,
    /// How many ranks each gets in its turn.
    pub ranks: NonZeroUsize,
}

/// How ranks are placed on the CPUs that the launcher may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    /// Without one, all ranks are in one part.
    pub mapping: Option<Mapping>,
    /// What a rank is confined to.
    pub binding: Binding,
    /// How many cores each rank gets, or hardware threads if it is bound to those.
    pub width: Option<NonZeroUsize>,
    /// Whether to print each rank's CPUs.
    pub is_reported: bool,
}

impl Unit {
    /// `cpus`, which are in order, unit by unit.
    fn divide(self, cpus: &[Cpu]) -> Vec<&[Cpu]> {
        let name = |cpu: &Cpu| match self {
            Self::HardwareThread => (0, cpu.id as i32),
            Self::Core => (cpu.package, cpu.core),
            Self::L1Cache => (cpu.package, cpu.caches[2]),
            Self::L2Cache => (cpu.package, cpu.caches[1]),
            Self::L3Cache => (cpu.package, cpu.caches[0]),
            Self::NumaNode => (0, cpu.numa_node),
            Self::Package => (cpu.package, 0),
            Self::Machine => (0, 0),
        };
        cpus.chunk_by(|a, b| name(a) == name(b)).collect()
    }

    fn needs_detail(self) -> bool {
        matches!(
            self,
            Self::L1Cache | Self::L2Cache | Self::L3Cache | Self::NumaNode
        )
    }

    /// How many of them the launcher may use.
    pub fn count(self) -> usize {
        self.divide(&cpus::topology(self.needs_detail())).len()
    }
}

impl Placement {
    /// The CPUs that [`place`](Self::place) chooses from.
    pub(super) fn cpus(&self) -> Vec<Cpu> {
        let is_mapped_in_detail = self.mapping.is_some_and(|it| it.unit.needs_detail());
        match self.binding {
            Binding::None => Vec::new(),
            Binding::Share => cpus::topology(is_mapped_in_detail),
            Binding::To(unit) => cpus::topology(is_mapped_in_detail || unit.needs_detail()),
        }
    }

    /// The CPUs of one rank; none if it is not bound.
    pub(super) fn place(&self, cpus: &[Cpu], rank: usize, ranks: usize) -> Vec<usize> {
        if cpus.is_empty() {
            return Vec::new();
        }
        let (part, index, members) = self.part_of(cpus, rank, ranks);
        let (cores, threads) = (Unit::Core.divide(part), Unit::HardwareThread.divide(part));
        let share = |units: &[&[Cpu]]| {
            units[index * units.len() / members..(index + 1) * units.len() / members].concat()
        };
        let in_turn = |units: &[&[Cpu]], width: usize| -> Vec<Cpu> {
            let from = units.iter().cycle().skip(index * width % units.len());
            from.take(width.min(units.len()))
                .flat_map(|unit| unit.to_vec())
                .collect()
        };
        let seat = match (self.binding, self.width.map(NonZeroUsize::get)) {
            (Binding::To(Unit::HardwareThread), Some(width)) => in_turn(&threads, width),
            (_, Some(width)) => in_turn(&cores, width),
            (Binding::To(unit), None) => in_turn(&unit.divide(part), 1),
            _ if members <= cores.len() => share(&cores),
            _ if members <= threads.len() => share(&threads),
            _ if part.len() < cpus.len() && ranks <= cpus.len() => part.to_vec(),
            _ => Vec::new(),
        };
        let given = match self.binding {
            // The unit may be larger than the rank's part.
            Binding::To(unit) => {
                let mut units = unit.divide(cpus);
                units.retain(|unit| unit.iter().any(|cpu| seat.contains(cpu)));
                units.concat()
            }
            _ => seat,
        };
        given.iter().map(|cpu| cpu.id).collect()
    }

    /// The part that `rank` is mapped to, how many earlier ranks are too, and how many in all.
    fn part_of<'a>(&self, cpus: &'a [Cpu], rank: usize, ranks: usize) -> (&'a [Cpu], usize, usize) {
        // A rank with several cores takes the next ones, and so fits in no smaller part.
        let is_too_small = |unit: Unit| unit.divide(cpus).len() >= Unit::Core.divide(cpus).len();
        let mapping = self
            .mapping
            .filter(|it| self.width.is_none() || !is_too_small(it.unit));
        let Some(Mapping { unit, ranks: turn }) = mapping else {
            return (cpus, rank, ranks);
        };
        let parts = unit.divide(cpus);
        let part = |rank: usize| rank / turn % parts.len();
        let members_below = |end| (0..end).filter(|&other| part(other) == part(rank)).count();
        (parts[part(rank)], members_below(rank), members_below(ranks))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two packages of two cores; CPUs `n` and `n + 4` share a core.
    fn placed(placement: Placement, ranks: usize) -> Vec<Vec<usize>> {
        let cpu = |id: usize| Cpu {
            package: id as i32 % 4 / 2,
            numa_node: 0,
            caches: [id as i32 % 4 / 2, id as i32 % 4, id as i32 % 4],
            core: id as i32 % 4,
            id,
        };
        let cpus = [0, 4, 1, 5, 2, 6, 3, 7].map(cpu);
        (0..ranks)
            .map(|rank| placement.place(&cpus, rank, ranks))
            .collect()
    }

    fn bound_to(unit: Unit) -> Placement {
        Placement {
            binding: Binding::To(unit),
            ..Placement::default()
        }
    }

    fn mapped(unit: Unit, ranks: usize, rest: Placement) -> Placement {
        let ranks = ranks.try_into().unwrap();
        Placement {
            mapping: Some(Mapping { unit, ranks }),
            ..rest
        }
    }

    #[test]
    fn shares_are_whole_cores_while_there_are_enough() {
        let share = Placement::default();
        assert_eq!(placed(share, 1), [[0, 4, 1, 5, 2, 6, 3, 7]]);
        assert_eq!(placed(share, 2), [[0, 4, 1, 5], [2, 6, 3, 7]]);
        assert_eq!(placed(share, 3), [vec![0, 4], vec![1, 5], vec![2, 6, 3, 7]]);
        assert_eq!(placed(share, 8).concat(), [0, 4, 1, 5, 2, 6, 3, 7]);
        assert!(placed(share, 9).concat().is_empty());
    }

    #[test]
    fn explicit_bindings_wrap_around() {
        assert_eq!(
            placed(bound_to(Unit::Core), 5),
            [[0, 4], [1, 5], [2, 6], [3, 7], [0, 4]]
        );
        assert_eq!(placed(bound_to(Unit::L2Cache), 2), [[0, 4], [1, 5]]);
        assert_eq!(placed(bound_to(Unit::HardwareThread), 3), [[0], [4], [1]]);
        for unit in [Unit::Package, Unit::L3Cache] {
            assert_eq!(
                placed(bound_to(unit), 3),
                [[0, 4, 1, 5], [2, 6, 3, 7], [0, 4, 1, 5]]
            );
        }
        assert_eq!(placed(bound_to(Unit::NumaNode), 2)[1].len(), 8);
    }

    #[test]
    fn a_mapping_deals_ranks_out_before_they_are_bound() {
        let core = bound_to(Unit::Core);
        assert_eq!(
            placed(mapped(Unit::Package, 1, core), 3),
            [[0, 4], [2, 6], [1, 5]]
        );
        assert_eq!(
            placed(mapped(Unit::Package, 2, core), 3),
            [[0, 4], [1, 5], [2, 6]]
        );
        let package = mapped(Unit::Core, 1, bound_to(Unit::Package));
        assert_eq!(
            placed(package, 3),
            [[0, 4, 1, 5], [0, 4, 1, 5], [2, 6, 3, 7]]
        );
        assert_eq!(
            placed(mapped(Unit::Core, 1, Placement::default()), 2),
            [[0, 4], [1, 5]]
        );
    }

    #[test]
    fn a_wide_rank_takes_the_next_cores() {
        let wide = |rest| Placement {
            width: NonZeroUsize::new(2),
            ..rest
        };
        for unit in [Unit::Core, Unit::Package, Unit::Machine] {
            let placement = mapped(unit, 1, wide(Placement::default()));
            assert_eq!(placed(placement, 2), [[0, 4, 1, 5], [2, 6, 3, 7]]);
        }
        assert_eq!(
            placed(wide(bound_to(Unit::HardwareThread)), 2),
            [[0, 4], [1, 5]]
        );
    }
}
