//! What each rank says of itself, and what rank 0 makes of that.

use std::collections::{BTreeMap, BTreeSet};

use ht_core::Settings;
use serde::{Deserialize, Serialize};

use crate::diagnostics::monitor::check_agreement;
use crate::error::{Context, Error, Result};
use crate::guests::JobId;
use crate::network::Directory;
use crate::options::{CHECK, Options};
use crate::os::{cpus, machine, random};

#[derive(Serialize, Deserialize)]
pub(super) struct Card {
    host_name: String,
    machine: machine::Identity,
    /// A bit for each CPU that the rank may use, and how many of them its cgroup allows.
    cpus: Vec<u8>,
    quota: usize,
    /// Their values, in the order of `Settings::ALL`, or why the rank has none.
    settings: std::result::Result<Vec<u64>, String>,
    is_checked: bool,
}

/// How busy a machine's CPUs are. Several machines may be namespaces of one kernel.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Load {
    pub ranks: usize,
    pub cpus: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub job: JobId,
    /// It names the socket on which each machine's head hands out the region.
    pub meeting: u64,
    /// It has no addresses yet.
    pub directory: Directory,
    /// For each machine.
    pub loads: Vec<Load>,
}

impl Card {
    pub fn own(options: &Options, size: usize) -> Result<Self> {
        let mut cpus = Vec::new();
        for cpu in cpus::allowed() {
            cpus.resize(cpu / 8 + 1, 0);
            cpus[cpu / 8] |= 1 << (cpu % 8);
        }
        let values = |settings| Settings::ALL.iter().map(|it| it.value(&settings)).collect();
        Ok(Self {
            host_name: machine::own_name(),
            machine: machine::Identity::own().context("identify this machine in /proc")?,
            cpus,
            quota: cpus::within_quota(usize::MAX),
            settings: (options.settings(size).map(values)).map_err(|error| error.to_string()),
            is_checked: options.get(&CHECK) != 0,
        })
    }

    fn settings(&self, rank: usize) -> Result<Settings> {
        let unusable = |reason| Error::JobFailed(format!("rank {rank}: {reason}"));
        let mut settings = Settings::HOST;
        for (setting, &value) in
            (Settings::ALL.iter()).zip(self.settings.as_ref().map_err(unusable)?)
        {
            settings.set(setting.name, value)?;
        }
        Ok(settings)
    }

    fn cpus(&self) -> impl Iterator<Item = usize> {
        (0..8 * self.cpus.len()).filter(|cpu| self.cpus[cpu / 8] >> (cpu % 8) & 1 == 1)
    }
}

impl Plan {
    /// Holds the ranks of all `cards` to one set of settings, and finds their machines.
    pub fn of(cards: &[Card]) -> Result<Self> {
        const ACTION: &str = "draw a name for the job";
        let (mut directory, mut heads) = (Directory::default(), Vec::<&Card>::new());
        let (mut numbers, mut kernels) = (BTreeMap::new(), BTreeMap::new());
        let first = cards[0].settings(0)?;
        for (rank, card) in cards.iter().enumerate() {
            check_agreement((&card.settings(rank)?, rank), (&first, 0))
                .map_err(Error::JobFailed)?;
            directory
                .machine_of
                .push(*numbers.entry(&card.machine).or_insert_with(|| {
                    heads.push(card);
                    heads.len() as u16 - 1
                }));
            let (ranks, cpus): &mut (usize, BTreeSet<_>) =
                kernels.entry(&card.machine.boot).or_default();
            *ranks += 1;
            cpus.extend(card.cpus());
        }
        if heads.len() > 1 && cards.iter().any(|card| card.is_checked) {
            let reason = "the setting check needs a job on one machine, whose ranks can see each \
                          other's calls; ask for one (`srun -N 1`)";
            return Err(Error::JobFailed(reason.into()));
        }
        let load = |head: &&Card| {
            let (ranks, cpus) = &kernels[&head.machine.boot];
            Load {
                ranks: *ranks,
                cpus: cpus.len().min(head.quota),
            }
        };
        let job = JobId::first().context(ACTION)?;
        (directory.job, directory.key) = (job.unique, random().context(ACTION)?);
        directory.host_names = heads.iter().map(|it| it.host_name.clone()).collect();
        Ok(Self {
            job,
            meeting: random().context(ACTION)?,
            directory,
            loads: heads.iter().map(load).collect(),
        })
    }
}
