//! Lists and files of hosts.

use std::collections::BTreeMap;
use std::net::IpAddr;

use std::path::Path;

use crate::text_file;

/// Each name once, in the order of the list, with its slots.
#[derive(Clone, Debug)]
pub struct Hosts {
    pub slots: Vec<(String, usize)>,
    /// It has one bare name, whose slots are its CPUs.
    pub counts_cpus: bool,
}

impl Hosts {
    /// `None` if that is left to the number of CPUs.
    pub fn total(&self) -> Option<usize> {
        let slots = self.slots.iter().map(|&(_, slots)| slots);
        (!self.counts_cpus).then(|| slots.fold(0, usize::saturating_add))
    }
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
    // It goes into another launcher's command line, and that one's `ssh`.
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || ".-_:".contains(letter);
    if !name.starts_with(|it| is_plain(it) && it != '-') || !name.chars().all(is_plain) {
        return Err(format!("{name:?} is not a host's name or address"));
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
    let (mut places, mut slots) = (BTreeMap::new(), Vec::<(String, usize)>::new());
    for (name, count) in entries {
        let place = *places.entry(name).or_insert(slots.len());
        slots.resize_with(places.len(), || (name.clone(), 0));
        slots[place].1 = slots[place].1.saturating_add(count.unwrap_or(1));
    }
    Hosts {
        slots,
        counts_cpus: false,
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
            counts_cpus: true,
            ..sum(&entries)
        }),
        _ => Ok(sum(&entries)),
    }
}
