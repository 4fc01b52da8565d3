//! Which ranks still have a process, where no launcher of HT's can tell.
//!
//! Each rank locks its byte of one file. The kernel lifts such a lock when the process ends, and a
//! forked child does not inherit it.

use std::io;
use std::os::fd::OwnedFd;

use rustix::process::{Flock, FlockOffsetType, FlockType, Pid, fcntl_getlk, getpid};

use crate::os::{files, procfs};

const NAME: &str = "ht-roll";

/// Dropping it, or closing any other descriptor of its file, takes the rank off the roll.
#[derive(Debug)]
pub(crate) struct Roll {
    file: OwnedFd,
    own_rank: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Gone,
    Here(Pid),
    /// Its process has no id in this one's namespace.
    Hidden,
}

impl Roll {
    /// The file of a roll that no one has signed.
    pub fn create() -> io::Result<OwnedFd> {
        files::sealed_memory(NAME, 0)
    }

    pub fn sign(file: OwnedFd, own_rank: usize) -> io::Result<Self> {
        files::lock_byte_for_process(&file, own_rank)?;
        Ok(Self { file, own_rank })
    }

    /// Whether the process has joined a job that has a roll.
    pub fn is_open_in(pid: Pid) -> bool {
        let name = format!("/memfd:{NAME} (deleted)");
        procfs::open_files(pid).any(|path| path.as_os_str() == &*name)
    }

    pub fn presence(&self, rank: usize) -> Presence {
        if rank == self.own_rank {
            return Presence::Here(getpid());
        }
        let byte = Flock {
            start: rank as u64,
            length: 1,
            pid: None,
            typ: FlockType::WriteLock,
            offset_type: FlockOffsetType::Set,
        };
        match fcntl_getlk(&self.file, &byte) {
            Ok(None) => Presence::Gone,
            Ok(Some(Flock { pid: Some(pid), .. })) => Presence::Here(pid),
            _ => Presence::Hidden,
        }
    }
}
