//! A process's part in a job over a named region, and the variables that carry it.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use ht_core::{Contents, Layout, Settings};

use super::Place;
use crate::{Error, Options, Result};

const REGION: &str = "HT_JOB_REGION";
const MAP: &str = "HT_JOB_MAP";
const OFFSET: &str = "HT_JOB_OFFSET";
const BYTES: &str = "HT_JOB_BYTES";
const RANKS: &str = "HT_JOB_RANKS";
const FIRST_RANK: &str = "HT_JOB_FIRST_RANK";
const OWN_RANKS: &str = "HT_JOB_OWN_RANKS";
const START_SECONDS: &str = "HT_JOB_START_SECONDS";
const POLL_MICROS: &str = "HT_JOB_POLL_MICROS";
const UIO: &str = "HT_JOB_UIO";
const UIO_MAP: &str = "HT_JOB_UIO_MAP";
const UIO_ACKNOWLEDGE: &str = "HT_JOB_UIO_ACKNOWLEDGE";
const UIO_RINGS: &str = "HT_JOB_UIO_RINGS";

/// What a Linux rank, or the command that starts a node, is told.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    /// Where the region is.
    pub place: Place,
    /// The ranks in the whole job.
    pub ranks: usize,
    /// The first of this process's ranks.
    pub first_rank: usize,
    /// How many it has: one, unless it is a node.
    pub own_ranks: usize,
    /// How long start-up waits for the other ranks.
    pub start_seconds: u32,
    /// A Linux rank's longest sleep.
    pub poll: Duration,
    /// The doorbell, if there is one.
    pub uio: Option<Uio>,
}

/// A doorbell behind a UIO device, whose interrupt wakes the Linux ranks.
#[derive(Clone, Debug, PartialEq)]
pub struct Uio {
    /// Its path.
    pub device: PathBuf,
    /// Which of its maps holds the registers.
    pub map: u32,
    /// What lowers the interrupt again.
    pub acknowledge: Option<RegisterWrite>,
    /// For each rank, what wakes it.
    pub rings: Vec<Option<RegisterWrite>>,
}

/// A write to a 32-bit register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RegisterWrite {
    /// From the start of the map.
    pub offset: u32,
    /// What is written.
    pub value: u32,
}

/// `None` for bad text, `Some(None)` for none.
fn optional_write(text: &str) -> Option<Option<RegisterWrite>> {
    if text.is_empty() {
        return Some(None);
    }
    let (offset, value) = text.split_once(':')?;
    Some(Some(RegisterWrite {
        offset: offset.parse().ok()?,
        value: value.parse().ok()?,
    }))
}

impl Assignment {
    /// "rank 1", or "ranks 2-3".
    pub fn describe_ranks(&self) -> String {
        crate::diagnostics::table::describe_ranks(self.first_rank, self.own_ranks)
    }

    /// The settings that every rank derives from the region's size, with `options` on top.
    pub fn settings(&self, options: &Options) -> Result<Settings> {
        let size = self.place.bytes;
        let mut settings = Settings::fitting(self.ranks, size)?;
        settings.start_timeout = self.start_seconds;
        let settings = options.applied_to(settings)?;
        let needed = Layout::new(self.ranks, &settings, Contents::Unknown)?.size();
        if needed > size {
            return Err(ht_core::Error::RegionTooSmall { size, needed }.into());
        }
        Ok(settings)
    }

    /// The variables from which the process learns its assignment.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let numbers = [
            (MAP, self.place.map.into()),
            (OFFSET, self.place.offset),
            (BYTES, self.place.bytes as u64),
            (RANKS, self.ranks as u64),
            (FIRST_RANK, self.first_rank as u64),
            (OWN_RANKS, self.own_ranks as u64),
            (START_SECONDS, self.start_seconds.into()),
            (POLL_MICROS, self.poll.as_micros() as u64),
        ];
        let mut variables =
            Vec::from(numbers.map(|(name, number)| (name, number.to_string().into())));
        variables.push((REGION, self.place.path.clone().into()));
        let device = self.uio.as_ref().map(|uio| uio.device.clone());
        variables.push((UIO, device.unwrap_or_default().into()));
        if let Some(uio) = &self.uio {
            let text = |write: &Option<RegisterWrite>| {
                write.map_or_else(String::new, |it| format!("{}:{}", it.offset, it.value))
            };
            let rings: Vec<_> = uio.rings.iter().map(text).collect();
            variables.push((UIO_MAP, uio.map.to_string().into()));
            variables.push((UIO_ACKNOWLEDGE, text(&uio.acknowledge).into()));
            variables.push((UIO_RINGS, rings.join(",").into()));
        }
        variables
    }

    /// The variable that is set, and not empty, in a job over a named region.
    pub(crate) const MARK: &str = REGION;

    /// The assignment of this process, if it has one.
    pub(crate) fn from_env() -> Result<Option<Self>> {
        Self::read(&|name| env::var_os(name))
    }

    fn read(lookup: Lookup<'_>) -> Result<Option<Self>> {
        let path = |name| Some(PathBuf::from(lookup(name).filter(|path| !path.is_empty())?));
        let Some(region) = path(REGION) else {
            return Ok(None);
        };
        let uio = match path(UIO) {
            None => None,
            Some(device) => Some(Uio {
                device,
                map: number(lookup, UIO_MAP)?,
                acknowledge: parsed(lookup, UIO_ACKNOWLEDGE, optional_write)?,
                rings: parsed(lookup, UIO_RINGS, |text| {
                    text.split(',').map(optional_write).collect()
                })?,
            }),
        };
        let assignment = Self {
            place: Place {
                path: region,
                map: number(lookup, MAP)?,
                offset: number(lookup, OFFSET)?,
                bytes: number(lookup, BYTES)?,
            },
            ranks: number(lookup, RANKS)?,
            first_rank: number(lookup, FIRST_RANK)?,
            own_ranks: number(lookup, OWN_RANKS)?,
            start_seconds: number(lookup, START_SECONDS)?,
            poll: Duration::from_micros(number(lookup, POLL_MICROS)?),
            uio,
        };
        let peer = assignment.first_rank;
        if peer >= assignment.ranks {
            return Err(ht_core::Error::NoSuchPeer { peer }.into());
        }
        Ok(Some(assignment))
    }
}

type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

fn number<T: FromStr>(lookup: Lookup<'_>, name: &str) -> Result<T> {
    parsed(lookup, name, |text| text.parse().ok())
}

fn parsed<T>(lookup: Lookup<'_>, name: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
    let text = lookup(name).unwrap_or_default().display().to_string();
    parse(&text).ok_or_else(|| Error::BadValue {
        name: name.into(),
        value: text,
        reason: format!("`htrun --job` sets it together with {REGION}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assignment_survives_the_environment_and_a_missing_variable_is_named() {
        let write = RegisterWrite {
            offset: 12,
            value: 65536,
        };
        let assignment = Assignment {
            place: Place {
                path: "/a b,c".into(),
                map: 2,
                offset: 1 << 33,
                bytes: 4096,
            },
            ranks: 3,
            first_rank: 1,
            own_ranks: 2,
            start_seconds: 9,
            poll: Duration::from_micros(1500),
            uio: Some(Uio {
                device: "/dev/uio1".into(),
                map: 1,
                acknowledge: None,
                rings: vec![None, Some(write), None],
            }),
        };
        let variables = assignment.variables();
        let without = |left_out: &str| {
            Assignment::read(&|name| {
                let found = variables
                    .iter()
                    .find(|(known, _)| *known == name && name != left_out);
                found.map(|(_, value)| value.clone())
            })
        };
        assert_eq!(without("").unwrap(), Some(assignment));
        assert_eq!(without(REGION).unwrap(), None);
        assert!(without(BYTES).unwrap_err().to_string().contains(BYTES));
    }
}
