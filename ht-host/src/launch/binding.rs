//! Which CPUs each rank gets.

use crate::os::cpus::Cpu;

/// How ranks are placed on the CPUs that the launcher may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Binding {
    /// Each rank gets an equal share of the cores. Ranks that do not fit are not bound.
    #[default]
    Share,
    /// Each rank gets one core, with all its hardware threads.
    Core,
    /// Each rank gets one hardware thread.
    HardwareThread,
    /// Each rank gets one processor package.
    Package,
    /// The kernel places the ranks.
    None,
}

impl Binding {
    /// The CPUs of one rank; none if it is not bound. `cpus` is in order.
    pub(super) fn place(self, cpus: &[Cpu], rank: usize, ranks: usize) -> Vec<usize> {
        let packages: Vec<_> = cpus.chunk_by(|a, b| a.package == b.package).collect();
        let is_one_core = |a: &Cpu, b: &Cpu| (a.package, a.core) == (b.package, b.core);
        let cores: Vec<_> = cpus.chunk_by(is_one_core).collect();
        let threads: Vec<_> = cpus.chunks(1).collect();
        let share = |units: &[&[Cpu]]| {
            units[rank * units.len() / ranks..(rank + 1) * units.len() / ranks].concat()
        };
        let in_turn = |units: &[&[Cpu]]| units[rank % units.len()].to_vec();
        let given = match self {
            _ if cpus.is_empty() => Vec::new(),
            Self::Share if ranks <= cores.len() => share(&cores),
            Self::Share if ranks <= threads.len() => share(&threads),
            Self::Share | Self::None => Vec::new(),
            Self::Core => in_turn(&cores),
            Self::HardwareThread => in_turn(&threads),
            Self::Package => in_turn(&packages),
        };
        given.iter().map(|cpu| cpu.id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two packages of two cores; CPUs `n` and `n + 4` share a core.
    fn placed(binding: Binding, ranks: usize) -> Vec<Vec<usize>> {
        let cpu = |id: usize| Cpu {
            package: id as i32 % 4 / 2,
            core: id as i32 % 4,
            id,
        };
        let cpus = [0, 4, 1, 5, 2, 6, 3, 7].map(cpu);
        (0..ranks)
            .map(|rank| binding.place(&cpus, rank, ranks))
            .collect()
    }

    #[test]
    fn shares_are_whole_cores_while_there_are_enough() {
        assert_eq!(placed(Binding::Share, 1), [[0, 4, 1, 5, 2, 6, 3, 7]]);
        assert_eq!(placed(Binding::Share, 2), [[0, 4, 1, 5], [2, 6, 3, 7]]);
        assert_eq!(
            placed(Binding::Share, 3),
            [vec![0, 4], vec![1, 5], vec![2, 6, 3, 7]]
        );
        assert_eq!(placed(Binding::Share, 8).concat(), [0, 4, 1, 5, 2, 6, 3, 7]);
        assert!(placed(Binding::Share, 9).concat().is_empty());
    }

    #[test]
    fn explicit_bindings_wrap_around() {
        assert_eq!(
            placed(Binding::Core, 5),
            [[0, 4], [1, 5], [2, 6], [3, 7], [0, 4]]
        );
        assert_eq!(placed(Binding::HardwareThread, 3), [[0], [4], [1]]);
        assert_eq!(
            placed(Binding::Package, 3),
            [[0, 4, 1, 5], [2, 6, 3, 7], [0, 4, 1, 5]]
        );
        assert!(placed(Binding::None, 2).concat().is_empty());
    }
}
