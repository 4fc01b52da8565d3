//! Lists and files of hosts, all of which must be this machine.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ht_host::internal::{is_this_machine, own_name};
use std::path::Path;

use crate::text_file;

/// What a list says of the job's size.
#[derive(Clone, Debug)]
pub struct Hosts {
    /// How many different names it has for this machine.
    pub names: usize,
    /// `None` if it leaves that to the number of CPUs.
    pub slots: Option<usize>,
}

/// An entry such as `name`, `name:4` or `name slots=4 max_slots=8`.
fn entry(text: &str) -> Result<(String, Option<usize>), String> {
    let text = text.to_ascii_lowercase().replace('=', " ");
    let mut words = text.split_whitespace();
    let first = words.next().unwrap_or_default();
    let (name, mut slots) = match first.split_once(':') {
        Some((name, slots)) if first.parse::<IpAddr>().is_err() => (name, Some(slots)),
        _ => (first, None),
    };
    while let Some(key) = words.next() {
        match (key, words.next()) {
            ("slots" | "cpu" | "count", value @ Some(_)) => slots = value,
            ("max_slots" | "max-slots", Some(_)) => {}
            _ => return Err(format!("{key:?} is not slots=N or max_slots=N")),
        }
    }
    if !is_this_machine(name) {
        let own = own_name();
        return Err(format!(
            "{name:?} is not this machine ({own}); to span machines, use Open MPI with HT's component"
        ));
    }
    let count = |text: &str| {
        let count = text.parse::<std::num::NonZeroU32>();
        count
            .map(|it| it.get() as usize)
            .map_err(|_| format!("{text:?} is not a number of slots"))
    };
    Ok((name.to_owned(), slots.map(count).transpose()?))
}

fn sum(entries: &[(String, Option<usize>)]) -> Hosts {
    let slots = entries.iter().map(|(_, slots)| slots.unwrap_or(1));
    Hosts {
        names: BTreeSet::from_iter(entries.iter().map(|(name, _)| name)).len(),
        slots: Some(slots.fold(0, usize::saturating_add)),
    }
}

pub fn list(text: &str) -> Result<Hosts, String> {
    Ok(sum(&text
        .split(',')
        .map(entry)
        .collect::<Result<Vec<_>, _>>()?))
}

pub fn file(path: &str) -> Result<Hosts, String> {
    let mut entries = Vec::new();
    for (number, line) in (1..).zip(text_file::read_normalized(Path::new(path))?.lines()) {
        let line = line.split('#').next().unwrap_or_default().trim();
        if !line.is_empty() {
            entries.push(entry(line).map_err(|why| format!("line {number}: {why}"))?);
        }
    }
    match entries[..] {
        [] => Err("it names no host".into()),
        [(_, None)] => Ok(Hosts {
            names: 1,
            slots: None,
        }),
        _ => Ok(sum(&entries)),
    }
}
