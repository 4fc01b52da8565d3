//! How many ranks run each program.

use std::num::NonZeroUsize;

use ht_host::internal::usable_cpus;

use super::hosts::{self, Hosts};
use super::{Part, placement};

#[derive(clap::Args, Debug)]
pub struct Sizing {
    /// The machines to run on, each perhaps with :SLOTS
    #[arg(long, short = 'H', alias = "hosts", value_name = "LIST", value_parser = hosts::list)]
    host: Option<Hosts>,
    /// A file of those, one a line
    #[arg(long, short = 'f', aliases = ["machinefile", "default-hostfile"], value_name = "FILE", value_parser = hosts::file)]
    hostfile: Option<Hosts>,
    /// Ranks for each host, unless -n is given
    #[arg(long, short = 'N', aliases = ["npernode", "perhost"], value_name = "RANKS")]
    ppn: Option<NonZeroUsize>,
    #[arg(long, hide = true)]
    pernode: bool,
    /// The numbers of ranks that will do, such as 2:10:2,7; the most up to -n is taken
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    soft: Option<String>,
}

/// For each part, and 0 for the one that only names a config file.
pub fn ranks(parts: &[Part]) -> Result<Vec<usize>, String> {
    let common = parts.first().filter(|part| part.configfile.is_some());
    let is_alone = parts.len() - usize::from(common.is_some()) == 1;
    let count = |part: &Part| {
        if part.configfile.is_some() {
            return Ok(0);
        }
        let stated = part.ranks.or(common.and_then(|it| it.ranks));
        let implied = || {
            part.implied_ranks()
                .or_else(|| common.filter(|_| is_alone)?.implied_ranks())
        };
        let ranks = stated.map(|ranks| ranks as usize).or_else(implied);
        let ranks = ranks.unwrap_or_else(|| match is_alone {
            true => (usable_cpus() / placement::width(parts).map_or(1, NonZeroUsize::get)).max(1),
            false => 1,
        });
        part.sizing
            .soft
            .as_ref()
            .map_or(Ok(ranks), |list| most_allowed(list, ranks))
    };
    parts.iter().map(count).collect()
}

impl Part {
    fn hosts(&self) -> Option<&Hosts> {
        self.sizing.host.as_ref().or(self.sizing.hostfile.as_ref())
    }

    fn ranks_per_host(&self) -> Option<usize> {
        let each = self
            .sizing
            .ppn
            .map(NonZeroUsize::get)
            .or(self.sizing.pernode.then_some(1));
        each.or_else(|| self.placement.ranks_per_host())
    }

    fn implied_ranks(&self) -> Option<usize> {
        match self.ranks_per_host() {
            Some(each) => Some(each.saturating_mul(self.hosts().map_or(1, |it| it.slots.len()))),
            None => self.hosts()?.total(),
        }
    }
}

/// Where the command line puts the ranks.
pub enum Machines {
    /// It names none. It may say how many ranks each is to have, and whether it has given their number.
    Unnamed {
        each: Option<usize>,
        is_counted: bool,
    },
    /// So many ranks in a row on each.
    Named(Vec<(String, usize)>),
}

/// A program with no hosts of its own goes on filling those of the one before it.
pub fn machines(parts: &[Part]) -> Result<Machines, String> {
    let each = parts.iter().find_map(Part::ranks_per_host);
    let Some(mut hosts) = parts.iter().find_map(Part::hosts) else {
        let is_counted = parts.len() > 1 || parts.iter().any(|part| part.ranks.is_some());
        return Ok(Machines::Unnamed { each, is_counted });
    };
    let (mut runs, mut waiting) = (Vec::new(), 0usize);
    for (part, ranks) in parts.iter().zip(ranks(parts)?) {
        if let Some(own) = part.hosts().filter(|&own| !std::ptr::eq(own, hosts)) {
            runs.extend(fill(
                std::mem::replace(&mut hosts, own),
                each,
                std::mem::take(&mut waiting),
            ));
        }
        waiting = waiting.saturating_add(ranks);
    }
    runs.extend(fill(hosts, each, waiting));
    Ok(Machines::Named(runs))
}

/// Fills the hosts' slots in order. More ranks than slots are shared out as the slots are.
fn fill(hosts: &Hosts, each: Option<usize>, ranks: usize) -> impl Iterator<Item = (String, usize)> {
    let slots = hosts
        .slots
        .iter()
        .map(move |(name, slots)| (name, each.unwrap_or(*slots)));
    let total = slots
        .clone()
        .fold(0, |sum, (_, slots)| slots.saturating_add(sum));
    let (laps, mut left) = (ranks / total, ranks % total);
    slots.filter_map(move |(name, slots)| {
        let more = slots.min(left);
        left -= more;
        Some((name.clone(), laps * slots + more)).filter(|&(_, count)| count != 0)
    })
}

/// The greatest number up to `most` in a list of `first[:last[:step]]`.
fn most_allowed(list: &str, most: usize) -> Result<usize, String> {
    let refuse = || {
        format!(
            "-soft {list}: expected a list of FIRST[:LAST[:STEP]] with a number from 1 to {most}"
        )
    };
    let mut best = 0;
    for triplet in list.split(',') {
        let numbers = triplet
            .split(':')
            .map(|it| it.trim().parse::<i32>().map(i64::from));
        let (first, last, step) = match numbers.collect::<Result<Vec<_>, _>>().as_deref() {
            Ok(&[only]) => (only, only, 1),
            Ok(&[first, last]) => (first, last, 1),
            Ok(&[first, last, step]) if step != 0 && (last - first) * step.signum() >= 0 => {
                (first, last, step)
            }
            _ => return Err(refuse()),
        };
        let top = first.max(last).min(most.min(i32::MAX as usize) as i64);
        let found = top - (top - first).rem_euclid(step);
        if found >= first.min(last) {
            best = best.max(found);
        }
    }
    Some(best as usize)
        .filter(|&best| best > 0)
        .ok_or_else(refuse)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_soft_count_is_the_most_that_is_allowed() {
        let cases = [
            ("2:10:2,7", 7, 7),
            ("2:10:2,7", 9, 8),
            ("0:100", 3, 3),
            ("10:1:-3", 6, 4),
            ("2:4", 9, 4),
        ];
        for (list, most, expected) in cases {
            assert_eq!(most_allowed(list, most), Ok(expected), "{list}");
        }
        for list in ["5", "1:2:0", "", "a", "1:2:3:4", "1:3:-1"] {
            assert!(most_allowed(list, 4).is_err(), "{list}");
        }
    }
}
