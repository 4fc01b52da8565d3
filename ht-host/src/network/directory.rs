//! Which machine each rank is on, and how to reach it.

use serde::{Deserialize, Serialize};

/// The same on all ranks of a job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Directory {
    /// The number by which other jobs know this one.
    pub job: u64,
    /// What a message must show to reach a rank, and a packet to be of this job.
    pub key: u64,
    /// What the providers of two ranks must have in common.
    pub terms: String,
    /// For each rank. Machines are numbered in the order of their first ranks.
    pub machine_of: Vec<u16>,
    /// For each machine.
    pub host_names: Vec<String>,
    /// For each rank, all of one length.
    pub addresses: Vec<u8>,
}

impl Directory {
    /// The first rank of `machine`, which speaks for it.
    pub(crate) fn head_of(&self, machine: usize) -> Option<usize> {
        (self.machine_of.iter()).position(|&it| usize::from(it) == machine)
    }

    pub(crate) fn machine_of(&self, rank: usize) -> usize {
        self.machine_of[rank].into()
    }

    pub(crate) fn spans_machines(&self) -> bool {
        self.host_names.len() > 1
    }

    /// A number that the machine of `rank` has in no other job.
    pub(crate) fn machine_name(&self, rank: usize) -> u64 {
        self.job.wrapping_add(self.machine_of[rank].into())
    }

    /// The ranks on the machine of `rank`.
    pub(crate) fn beside(&self, rank: usize) -> impl Iterator<Item = usize> {
        (0..self.machine_of.len()).filter(move |&it| self.machine_of[it] == self.machine_of[rank])
    }

    pub(super) fn address_of(&self, rank: usize) -> &[u8] {
        let length = self.addresses.len() / self.machine_of.len();
        &self.addresses[rank * length..][..length]
    }

    /// For example `rank 3 (on node2)`.
    pub(crate) fn describe(&self, rank: usize) -> String {
        format!(
            "rank {rank} (on {})",
            self.host_names[self.machine_of(rank)]
        )
    }
}

/// The heads of the machines next to one, in a binary tree of all machines.
#[derive(Debug)]
pub(super) struct Neighbours {
    pub parent: Option<usize>,
    pub children: Vec<usize>,
}

impl Neighbours {
    pub fn of(directory: &Directory, machine: usize) -> Self {
        let head = |machine| directory.head_of(machine);
        Self {
            parent: machine.checked_sub(1).and_then(|it| head(it / 2)),
            children: (1..=2).filter_map(|it| head(2 * machine + it)).collect(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = usize> {
        self.parent.into_iter().chain(self.children.iter().copied())
    }
}
