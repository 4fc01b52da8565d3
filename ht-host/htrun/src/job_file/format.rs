//! A job file as it is written.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

/// The one version of the format so far.
pub const VERSION: i64 = 1;

/// Read first, so that a newer file is refused for its version and not for some new key.
#[derive(Deserialize)]
pub struct Versioned {
    pub version: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(rename = "version")]
    _version: i64,
    pub start_timeout: Option<Time>,
    pub region: Region,
    #[serde(default)]
    pub doorbell: Doorbell,
    #[serde(default)]
    pub host: Vec<Host>,
    #[serde(default)]
    pub node: Vec<Node>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub path: PathBuf,
    #[serde(default)]
    pub map: u32,
    pub offset: Option<Size>,
    pub size: Size,
    #[serde(default)]
    pub overwrite: bool,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields)]
pub struct Doorbell {
    pub poll: Option<Time>,
    pub uio: Option<PathBuf>,
    pub map: Option<u32>,
    pub acknowledge: Option<RegisterWrite>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    pub command: Vec<String>,
    pub ranks: Option<u16>,
    pub first_rank: Option<u16>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub name: String,
    pub command: Option<Vec<String>>,
    pub ranks: Option<u16>,
    pub first_rank: Option<u16>,
    /// One for each of its ranks.
    pub ring: Option<Vec<RegisterWrite>>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(deny_unknown_fields)]
pub struct RegisterWrite {
    pub offset: u32,
    pub value: u32,
}

/// Bytes: `4096`, `0x1000` or `"4 KiB"`.
#[derive(Deserialize, Clone, Copy)]
#[serde(try_from = "Quantity")]
pub struct Size(pub u64);

/// Seconds, or text with a unit.
#[derive(Deserialize, Clone, Copy)]
#[serde(try_from = "Quantity")]
pub struct Time(pub Duration);

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a whole number, or text such as \"64 KiB\" or \"5 ms\""
)]
enum Quantity {
    Number(u64),
    Text(String),
}

impl TryFrom<Quantity> for Size {
    type Error = String;

    fn try_from(quantity: Quantity) -> Result<Self, String> {
        match quantity {
            Quantity::Number(bytes) => Ok(Self(bytes)),
            Quantity::Text(text) => ht_host::internal::parse_size(&text).map(Self),
        }
    }
}

impl TryFrom<Quantity> for Time {
    type Error = String;

    fn try_from(quantity: Quantity) -> Result<Self, String> {
        match quantity {
            Quantity::Number(seconds) => Ok(Self(Duration::from_secs(seconds))),
            Quantity::Text(text) => crate::arguments::duration(text.trim()).map(Self),
        }
    }
}
