//! What a rank and its launcher say to each other, over an abstract Unix socket.
//!
//! The rank sends one [`Hello`] and gets one [`Answer`]. To spawn, it sends a [`spawn_request`] on a
//! new connection, and the same again once the new job is connected. An answer then says why it is not.

use ht_core::Settings;
use ht_core::internal::Setting;
use rustix::thread::{MembarrierCommand, membarrier_query};
use serde::{Deserialize, Serialize};
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::guests::JobId;

/// The environment variable that holds the socket's name.
pub(crate) const SOCKET_VARIABLE: &str = "HT_JOB_SOCKET";
pub(crate) const RANK_VARIABLE: &str = "HT_RANK";
pub(crate) const SIZE_VARIABLE: &str = "HT_SIZE";
pub(crate) const PROGRAM_VARIABLE: &str = "HT_JOB_PROGRAM";

const MAGIC: [u8; 4] = *b"HTJN";
const VERSION: u32 = 2;

/// Starts every packet. Its form and that of a refusal are the same in all versions.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    version: U32,
    kind: U32,
    value: U32,
}

const HELLO: u32 = 0;
const REFUSED: u32 = 1;
const WELCOME: u32 = 2;
const ALONE: u32 = 3;
const SPAWN: u32 = 4;
const KNOCK: u32 = 5;

/// A process's claim to a rank.
#[derive(Debug, PartialEq, Eq)]
pub struct Hello {
    /// The rank that the process found in its environment.
    pub rank: u32,
    /// The settings that it has, which must be those of all ranks.
    pub settings: Settings,
}

/// What a rank is told of its job.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome {
    /// The ranks outnumber the CPUs. A rank that is bound cannot tell by itself.
    pub oversubscribed: bool,
    /// Senders do not fence; a rank calls `membarrier` before it sleeps.
    pub sleepers_fence: bool,
    /// How many CPUs the launcher may use.
    pub cpus: usize,
    /// Which job it is.
    pub job: JobId,
    /// Where the ranks find their parent, if they were spawned.
    pub parent_port: Option<String>,
}

impl Welcome {
    /// For a job that has no parent.
    pub(crate) fn new(job: JobId, oversubscribed: bool, cpus: usize) -> Self {
        Self {
            oversubscribed,
            // Oversubscribed ranks sleep too often for each sleep to interrupt every CPU.
            sleepers_fence: !oversubscribed
                && membarrier_query().contains_command(MembarrierCommand::GlobalExpedited),
            cpus,
            job,
            parent_port: None,
        }
    }
}

/// The launcher's reply.
#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    /// The rank is granted. Descriptors come with the packet: the region, a pipe that closes when the
    /// launcher dies, a socket that closes when the job has ended, and perhaps the journal.
    Welcome(Welcome),
    /// The process is a rank's child, and so a job of its own.
    Alone,
    /// The process cannot join, for this reason.
    Refused(String),
}

fn packet(kind: u32, value: u32, body: &[u8]) -> Vec<u8> {
    let header = Header {
        magic: MAGIC,
        version: VERSION.into(),
        kind: kind.into(),
        value: value.into(),
    };
    [header.as_bytes(), body].concat()
}

fn open(packet: &[u8]) -> Result<(u32, u32, &[u8]), String> {
    let (header, rest) = Header::read_from_prefix(packet)
        .ok()
        .filter(|(header, _)| header.magic == MAGIC)
        .ok_or("the other side has hung up, or does not speak HT's handshake")?;
    if header.version != VERSION && header.kind != REFUSED {
        return Err(format!(
            "htrun and the program come from different releases of HT (handshake versions {VERSION} and {})",
            header.version
        ));
    }
    Ok((header.kind.get(), header.value.get(), rest))
}

/// It comes with the file of an order.
pub(crate) fn spawn_request() -> Vec<u8> {
    packet(SPAWN, 0, &[])
}

/// A client's first packet to a port.
pub fn knock() -> Vec<u8> {
    packet(KNOCK, 0, &[])
}

pub(crate) fn check_knock(packet: &[u8]) -> Result<(), String> {
    match open(packet)? {
        (KNOCK, ..) => Ok(()),
        (kind, ..) => Err(format!("expected a client, got a packet of kind {kind}")),
    }
}

impl Hello {
    /// The packet that carries it.
    pub fn encode(&self) -> Vec<u8> {
        let line =
            |setting: &Setting| format!("{}={}\n", setting.name, setting.value(&self.settings));
        let text: String = Settings::ALL.iter().map(line).collect();
        packet(HELLO, self.rank, text.as_bytes())
    }

    /// Reads an untrusted packet.
    pub fn decode(packet: &[u8]) -> Result<Self, String> {
        let (kind, rank, text) = open(packet)?;
        if kind != HELLO {
            return Err(format!(
                "expected a claim to a rank, got a packet of kind {kind}"
            ));
        }
        let mut settings = Settings::HOST;
        for line in String::from_utf8_lossy(text).lines() {
            let set = |(name, value): (&str, &str)| settings.set(name, value.parse().ok()?).ok();
            line.split_once('=').and_then(set).ok_or_else(|| {
                format!(
                    "the launcher cannot take the setting {line:?}; is it of another release of HT?"
                )
            })?;
        }
        Ok(Self { rank, settings })
    }
}

impl Answer {
    /// The packet that carries it.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Welcome(welcome) => {
                let body = postcard::to_extend(welcome, Vec::new());
                packet(WELCOME, 0, &body.unwrap_or_default())
            }
            Self::Alone => packet(ALONE, 0, &[]),
            Self::Refused(reason) => packet(REFUSED, 0, reason.as_bytes()),
        }
    }

    /// Reads an untrusted packet.
    pub fn decode(packet: &[u8]) -> Result<Self, String> {
        match open(packet)? {
            (WELCOME, _, body) => (postcard::from_bytes(body).map(Self::Welcome))
                .map_err(|error| format!("the launcher's answer is invalid: {error}")),
            (ALONE, ..) => Ok(Self::Alone),
            (REFUSED, _, text) => Ok(Self::Refused(String::from_utf8_lossy(text).into_owned())),
            (kind, ..) => Err(format!("expected an answer, got a packet of kind {kind}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hello() -> Hello {
        let settings = Settings::SMALL;
        Hello { rank: 7, settings }
    }

    #[test]
    fn packets_survive_the_trip() {
        assert_eq!(Hello::decode(&hello().encode()), Ok(hello()));
        for answer in [
            Answer::Welcome(Welcome {
                sleepers_fence: true,
                parent_port: Some("port".into()),
                ..Welcome::default()
            }),
            Answer::Alone,
            Answer::Refused("no".into()),
        ] {
            assert_eq!(Answer::decode(&answer.encode()), Ok(answer));
        }
    }

    #[test]
    fn short_and_misplaced_packets_are_errors() {
        let hello = hello().encode();
        assert!((0..size_of::<Header>()).all(|length| Hello::decode(&hello[..length]).is_err()));
        assert!(Answer::decode(&hello).is_err());
    }

    #[test]
    fn another_version_is_named_and_its_refusal_is_still_read() {
        let mut hello = hello().encode();
        hello[4] = 9;
        assert!(
            Hello::decode(&hello)
                .unwrap_err()
                .contains("versions 2 and 9")
        );
        let mut refusal = Answer::Refused("too old".into()).encode();
        refusal[4] = 9;
        assert_eq!(
            Answer::decode(&refusal),
            Ok(Answer::Refused("too old".into()))
        );
    }
}
