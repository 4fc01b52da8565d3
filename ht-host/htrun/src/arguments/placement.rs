//! `--map-by`, `--bind-to` and their kin.

use std::num::NonZeroUsize;

use ht_host::internal::launch::{Binding, Mapping, Placement, Unit};

use super::Part;

#[derive(clap::Args, Debug)]
#[group(id = "placement")]
pub struct Flags {
    /// Which CPUs each rank gets: share, hwthread, core, l1cache, l2cache, l3cache, numa, package or none [default: share]
    #[arg(long, value_name = "UNIT", value_parser = bind_to)]
    bind_to: Option<(Binding, Option<NonZeroUsize>)>,
    /// Deal the ranks out to these units first; ppr:N:UNIT gives each N, and :PE=N gives a rank N cores
    #[arg(long, value_name = "UNIT", value_parser = map_by)]
    map_by: Option<MapBy>,
    #[arg(long, alias = "cpus-per-rank", hide = true)]
    cpus_per_proc: Option<NonZeroUsize>,
    #[arg(long, hide = true)]
    use_hwthread_cpus: bool,
    /// Print each rank's CPUs
    #[arg(long)]
    report_bindings: bool,
}

#[derive(Clone, Copy, Debug)]
struct MapBy {
    unit: Unit,
    ranks_per_unit: Option<NonZeroUsize>,
    width: Option<NonZeroUsize>,
    counts_threads: bool,
}

fn unit(name: &str) -> Result<Unit, String> {
    Ok(match name {
        "hwthread" => Unit::HardwareThread,
        "core" => Unit::Core,
        "l1cache" | "l1" => Unit::L1Cache,
        "l2cache" | "l2" => Unit::L2Cache,
        "l3cache" | "l3" => Unit::L3Cache,
        "numa" => Unit::NumaNode,
        "package" | "socket" => Unit::Package,
        "slot" | "node" | "board" | "machine" => Unit::Machine,
        _ => {
            return Err(format!(
                "{name:?} is not hwthread, core, l1cache, l2cache, l3cache, numa, package or node"
            ));
        }
    })
}

fn count(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse::<std::num::NonZeroU16>();
    count
        .map(Into::into)
        .map_err(|_| format!("{text:?} is not a number from 1 to 65535"))
}

fn bind_to(text: &str) -> Result<(Binding, Option<NonZeroUsize>), String> {
    let text = text.to_ascii_lowercase();
    let mut words = text.split([':', ',']);
    let binding = match words.next().unwrap_or_default() {
        "share" => Binding::Share,
        "none" => Binding::None,
        name => Binding::To(unit(name)?),
    };
    let mut width = None;
    for word in words.filter(|word| !matches!(*word, "overload-allowed" | "if-supported")) {
        if !matches!(binding, Binding::To(Unit::Core | Unit::HardwareThread)) {
            return Err(format!(
                "only core and hwthread take a count such as {word:?}"
            ));
        }
        width = Some(count(word)?);
    }
    Ok((binding, width))
}

fn map_by(text: &str) -> Result<MapBy, String> {
    let text = text.to_ascii_lowercase();
    let words: Vec<_> = text.split([':', ',']).collect();
    let (ranks_per_unit, name, modifiers) = match words[..] {
        ["ppr", ranks, name, ref modifiers @ ..] => (Some(count(ranks)?), name, modifiers),
        ["", ref modifiers @ ..] => (None, "slot", modifiers),
        _ => (None, words[0], &words[1..]),
    };
    let mut map_by = MapBy {
        unit: unit(name)?,
        ranks_per_unit,
        width: None,
        counts_threads: false,
    };
    for modifier in modifiers {
        match (*modifier, modifier.strip_prefix("pe=")) {
            (_, Some(width)) => map_by.width = Some(count(width)?),
            ("hwtcpus", _) => map_by.counts_threads = true,
            ("oversubscribe" | "nooversubscribe" | "span" | "corecpus", _) => {}
            _ => {
                return Err(format!(
                    "{modifier:?} is not PE=N, HWTCPUS, SPAN or OVERSUBSCRIBE"
                ));
            }
        }
    }
    Ok(map_by)
}

impl Flags {
    /// What `ppr` makes of one host.
    pub fn ranks_per_host(&self) -> Option<usize> {
        let map_by = self.map_by?;
        Some(map_by.ranks_per_unit?.get() * map_by.unit.count())
    }
}

/// The last part's value of a flag that is for the whole job.
fn last<T>(parts: &[Part], get: impl Fn(&Flags) -> Option<T>) -> Option<T> {
    parts.iter().rev().find_map(|part| get(&part.placement))
}

/// How many CPUs each rank is to have.
pub fn width(parts: &[Part]) -> Option<NonZeroUsize> {
    (last(parts, |it| it.map_by?.width))
        .or(last(parts, |it| it.cpus_per_proc))
        .or(last(parts, |it| it.bind_to?.1))
}

/// Whether an option says which CPUs the ranks are to have, or in what order.
pub fn has_placement(parts: &[Part]) -> bool {
    parts.iter().map(|part| &part.placement).any(|flags| {
        flags
            .bind_to
            .is_some_and(|(binding, _)| !matches!(binding, Binding::None))
            || flags.map_by.is_some() && flags.ranks_per_host().is_none()
            || flags.cpus_per_proc.is_some()
    })
}

pub fn placement(parts: &[Part], default: Binding) -> Placement {
    let (map_by, width) = (last(parts, |it| it.map_by), width(parts));
    let any = |is_set: fn(&Flags) -> bool| parts.iter().any(|part| is_set(&part.placement));
    let counts_threads =
        any(|it| it.use_hwthread_cpus) || map_by.is_some_and(|it| it.counts_threads);
    let default = match width {
        Some(_) if counts_threads => Binding::To(Unit::HardwareThread),
        _ => default,
    };
    Placement {
        mapping: map_by.map(|it| Mapping {
            unit: it.unit,
            ranks: it.ranks_per_unit.unwrap_or(NonZeroUsize::MIN),
        }),
        binding: last(parts, |it| it.bind_to).map_or(default, |it| it.0),
        width,
        is_reported: any(|it| it.report_bindings),
    }
}
