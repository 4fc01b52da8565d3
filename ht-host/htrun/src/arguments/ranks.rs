//! How many ranks run each program.

use std::num::NonZeroUsize;

use ht_host::internal::usable_cpus;

use super::hosts::{self, Hosts};
use super::{Part, placement};

#[derive(clap::Args, Debug)]
pub struct Sizing {
    /// Names of this machine, each perhaps with :SLOTS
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
    fn implied_ranks(&self) -> Option<usize> {
        let Sizing {
            host,
            hostfile,
            ppn,
            pernode,
            ..
        } = &self.sizing;
        let hosts = host.as_ref().or(hostfile.as_ref());
        let each = ppn.map(NonZeroUsize::get).or(pernode.then_some(1));
        match each.or_else(|| self.placement.ranks_per_host()) {
            Some(each) => Some(each.saturating_mul(hosts.map_or(1, |it| it.names))),
            None => hosts?.slots,
        }
    }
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
