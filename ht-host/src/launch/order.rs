//! A rank's request for a new job.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};

use super::Program;
use crate::error::Result;
use crate::options::Options;

/// Far more than the kernel allows the arguments and the environment of a program.
const MOST_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub(super) programs: Vec<Program>,
    /// Where the new ranks find their parent.
    pub(super) port: String,
}

impl Order {
    /// The launcher's environment and directory are not the caller's, so the order has both.
    pub fn new(programs: Vec<Program>, options: &Options, port: &str) -> Result<Self> {
        let programs = programs.into_iter().map(|it| it.self_contained(options));
        Ok(Self {
            programs: programs.collect::<Result<_>>()?,
            port: port.into(),
        })
    }

    /// It may be too long for a packet.
    pub fn to_file(&self) -> io::Result<OwnedFd> {
        let bytes = postcard::to_extend(self, Vec::new()).map_err(io::Error::other)?;
        let file = crate::os::files::sealed_memory("ht-order", bytes.len())?;
        let mut file = File::from(file);
        file.write_all(&bytes).map(|()| file.into())
    }

    pub(super) fn from_file(file: OwnedFd) -> io::Result<Self> {
        let file = File::from(file);
        let mut bytes = vec![0; file.metadata()?.len().min(MOST_BYTES) as usize];
        file.read_exact_at(&mut bytes, 0)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}
