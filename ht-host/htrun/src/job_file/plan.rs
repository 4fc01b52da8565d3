//! A job file, checked, with ranks given out.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ht_core::{LINE, MAX_RANKS};
use ht_host::internal::named::{Assignment, Place, RegisterWrite, Uio};

use super::format::{self, File, VERSION, Versioned};

const DEFAULT_START: Duration = Duration::from_secs(60);
const DEFAULT_POLL: Duration = Duration::from_millis(10);

pub struct Plan {
    /// Where relative paths start from, and where the commands run.
    pub directory: PathBuf,
    /// What all members are told. Its own ranks are none.
    pub assignment: Assignment,
    /// Whether the region may be a file that holds other data.
    pub overwrite: bool,
    /// In the order of their ranks, which leave no gap.
    pub members: Vec<Member>,
}

/// A host program or a node.
pub struct Member {
    /// `None` for a host program.
    pub node: Option<String>,
    /// `None` for a node that something else starts.
    pub command: Option<Vec<String>>,
    pub first_rank: usize,
    pub ranks: usize,
    rings: Option<Vec<format::RegisterWrite>>,
}

impl Member {
    pub fn name(&self) -> String {
        match (&self.node, self.command.iter().flatten().next()) {
            (Some(name), _) => format!("node {name:?}"),
            (None, Some(program)) => format!("host {program:?}"),
            (None, None) => "a [[host]]".into(),
        }
    }
}

impl Plan {
    pub fn parse(text: &str, directory: &Path) -> Result<Self, String> {
        let describe = |error: toml::de::Error| error.to_string().trim_end().to_owned();
        match toml::from_str::<Versioned>(text).map_err(describe)?.version {
            Some(VERSION) => {}
            Some(other) => {
                return Err(format!(
                    "the file has version {other}, and this htrun reads version {VERSION}"
                ));
            }
            None => return Err(format!("the file must start with `version = {VERSION}`")),
        }
        let file: File = toml::from_str(text).map_err(describe)?;
        let members = members(file.host, file.node)?;

        let start = file.start_timeout.map_or(DEFAULT_START, |time| time.0);
        let start_seconds = within("start_timeout", start, "1 s", "365 days")?
            .as_secs_f64()
            .ceil() as u32;
        let poll = file.doorbell.poll.map_or(DEFAULT_POLL, |time| time.0);
        let offset = file.region.offset.map_or(0, |size| size.0);
        if !offset.is_multiple_of(LINE as u64) {
            return Err(format!(
                "the region's offset, {offset}, must be a multiple of {LINE}"
            ));
        }
        let assignment = Assignment {
            place: Place {
                path: directory.join(file.region.path),
                map: file.region.map,
                offset,
                bytes: file.region.size.0.try_into().unwrap_or(usize::MAX),
            },
            ranks: members.iter().map(|member| member.ranks).sum(),
            first_rank: 0,
            own_ranks: 0,
            start_seconds,
            poll: within("poll", poll, "1 us", "1 s")?,
            uio: uio(&file.doorbell, &members, directory)?,
        };
        Ok(Self {
            directory: directory.into(),
            assignment,
            overwrite: file.region.overwrite,
            members,
        })
    }
}

fn within(key: &str, time: Duration, least: &str, most: &str) -> Result<Duration, String> {
    let [low, high] = [least, most].map(crate::arguments::duration);
    if (low?..=high?).contains(&time) {
        return Ok(time);
    }
    Err(format!(
        "{key} is {time:?}, and must be from {least} to {most}"
    ))
}

fn members(hosts: Vec<format::Host>, nodes: Vec<format::Node>) -> Result<Vec<Member>, String> {
    let mut next = 0;
    let mut member = |node, command, ranks: Option<u16>, first: Option<u16>, rings| {
        let first_rank = first.map_or(next, usize::from);
        let ranks = ranks.map_or(1, usize::from);
        next = first_rank + ranks;
        Member {
            node,
            command,
            first_rank,
            ranks,
            rings,
        }
    };
    let mut members = Vec::new();
    for host in hosts {
        members.push(member(
            None,
            Some(host.command),
            host.ranks,
            host.first_rank,
            None,
        ));
    }
    for node in nodes {
        members.push(member(
            Some(node.name),
            node.command,
            node.ranks,
            node.first_rank,
            node.ring,
        ));
    }
    members.sort_by_key(|member| member.first_rank);

    let mut end = 0;
    for (index, member) in members.iter().enumerate() {
        let name = member.name();
        if member
            .node
            .as_ref()
            .is_some_and(|name| name.trim().is_empty())
        {
            return Err(format!(
                "the node at rank {} has an empty name",
                member.first_rank
            ));
        } else if member.ranks == 0 {
            return Err(format!("{name} has no ranks"));
        } else if member.command.as_ref().is_some_and(Vec::is_empty) {
            return Err(format!("{name} has an empty command"));
        } else if member.first_rank < end {
            let other = members[index - 1].name();
            return Err(format!(
                "both {other} and {name} have rank {}",
                member.first_rank
            ));
        } else if member.first_rank > end {
            return Err(format!(
                "nothing has rank {end}; {name} starts at {}",
                member.first_rank
            ));
        }
        end += member.ranks;
    }
    if end > MAX_RANKS {
        return Err(ht_core::Error::BadRankCount { ranks: end }.to_string());
    }
    if members.iter().all(|member| member.command.is_none()) {
        return Err(
            "there is nothing to start; add a [[host]], or a [[node]] with a command".into(),
        );
    }
    Ok(members)
}

fn uio(
    doorbell: &format::Doorbell,
    members: &[Member],
    directory: &Path,
) -> Result<Option<Uio>, String> {
    let Some(device) = &doorbell.uio else {
        let rings = members.iter().any(|member| member.rings.is_some());
        if rings || doorbell.map.is_some() || doorbell.acknowledge.is_some() {
            return Err(
                "`ring`, and the doorbell's `map` and `acknowledge`, need its `uio` device".into(),
            );
        }
        return Ok(None);
    };
    let mut rings = Vec::new();
    for member in members {
        match &member.rings {
            None => rings.resize(rings.len() + member.ranks, None),
            Some(pokes) if pokes.len() == member.ranks => {
                for &each in pokes {
                    rings.push(Some(poke(each)?));
                }
            }
            Some(pokes) => {
                let (name, ranks) = (member.name(), member.ranks);
                return Err(format!(
                    "{name} has {ranks} ranks, but its `ring` lists {}",
                    pokes.len()
                ));
            }
        }
    }
    Ok(Some(Uio {
        device: directory.join(device),
        map: doorbell.map.unwrap_or(0),
        acknowledge: doorbell.acknowledge.map(poke).transpose()?,
        rings,
    }))
}

fn poke(
    format::RegisterWrite { offset, value }: format::RegisterWrite,
) -> Result<RegisterWrite, String> {
    if !offset.is_multiple_of(4) {
        return Err(format!(
            "the register offset {offset:#x} must be a multiple of 4"
        ));
    }
    Ok(RegisterWrite { offset, value })
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOB: &str = r#"version = 1
[region]
path = "r"
offset = 0x1000
size = "64 KiB"
[doorbell]
uio = "/dev/uio0"
[[host]]
command = ["a"]
[[node]]
name = "m"
ranks = 2
ring = [{ offset = 4, value = 1 }, { offset = 20, value = 1 }]
"#;

    fn parse(text: &str) -> Result<Plan, String> {
        Plan::parse(text, Path::new("/jobs"))
    }

    #[test]
    fn hosts_come_first_and_paths_start_at_the_file() {
        let Plan {
            assignment,
            members,
            ..
        } = parse(JOB).unwrap();
        assert_eq!(
            assignment.place,
            Place {
                path: "/jobs/r".into(),
                map: 0,
                offset: 4096,
                bytes: 65536
            }
        );
        assert_eq!((assignment.ranks, members[1].first_rank), (3, 1));
        let offsets: Vec<_> = assignment
            .uio
            .unwrap()
            .rings
            .iter()
            .map(|ring| ring.map(|poke| poke.offset))
            .collect();
        assert_eq!(offsets, [None, Some(4), Some(20)]);
    }

    #[test]
    fn a_node_can_be_rank_0() {
        let text = JOB
            .replace("[[host]]", "[[host]]\nfirst_rank = 2")
            .replace("[[node]]", "[[node]]\nfirst_rank = 0");
        assert_eq!(parse(&text).unwrap().members[0].name(), "node \"m\"");
    }

    #[test]
    fn other_ways_to_write_it_mean_the_same() {
        let clean = parse(JOB).unwrap().assignment;
        for text in [
            JOB.replace('\n', "\r\n\r\n"),
            format!("\u{feff}{JOB}"),
            JOB.replace("64 KiB", "64k"),
            JOB.replace("\"64 KiB\"", "65_536"),
            JOB.replace("0x1000", "\"4K\""),
            JOB.replace("uio =", "poll = \"10 ms\"\nuio ="),
        ] {
            assert_eq!(parse(&text).unwrap().assignment, clean, "{text}");
        }
    }

    #[test]
    fn each_mistake_is_named() {
        for (from, to, message) in [
            ("version = 1", "", "must start with `version = 1`"),
            ("version = 1", "version = 2\nnew = 1", "has version 2"),
            ("size =", "sise =", "unknown field `sise`"),
            ("64 KiB", "lots", "line 5"),
            ("0x1000", "100", "offset, 100, must be a multiple of 64"),
            ("0x1000", "-64", "expected a whole number"),
            ("\"m\"", "\"\"", "rank 1 has an empty name"),
            ("[\"a\"]", "[]", "empty command"),
            ("ranks = 2", "ranks = 0", "node \"m\" has no ranks"),
            ("ranks = 2", "ranks = 5000", "not 5001"),
            ("ranks = 2", "ranks = 3", "its `ring` lists 2"),
            (
                "ranks = 2",
                "first_rank = 0",
                "both host \"a\" and node \"m\" have rank 0",
            ),
            ("ranks = 2", "first_rank = 2", "nothing has rank 1"),
            ("offset = 20", "offset = 2", "multiple of 4"),
            ("uio = \"/dev/uio0\"", "", "need its `uio`"),
            ("uio =", "poll = 10\nuio =", "poll is 10s"),
            ("[[host]]\ncommand = [\"a\"]", "", "nothing to start"),
        ] {
            let error = parse(&JOB.replace(from, to)).err().unwrap_or_default();
            assert!(error.contains(message), "{to:?} gave {error:?}");
        }
    }
}
