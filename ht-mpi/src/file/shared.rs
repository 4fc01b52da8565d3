//! The shared file pointer: eight bytes in a memory file that has no name to leave behind.

use core::iter::once;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::{format, fs, process};

use super::disk::{Disk, failed};
use super::peers::Peers;
use super::system;
use crate::buffer::{Bytes, BytesMut};
use crate::{Error, ErrorClass, Result};

pub(crate) struct SharedPointer(Disk);

const UNREACHABLE: Error = Error::new(
    ErrorClass::UnsupportedOperation,
    "a shared file pointer needs ranks that can see each other in /proc",
);

impl SharedPointer {
    /// Collective. Rank 0 makes it, and the others open it through that rank's descriptor.
    pub fn create(peers: &Peers<'_>, start: u64) -> Result<Self> {
        let mut made = None;
        let words = match peers.rank() {
            0 => Self::make(start).map(|both| made.insert(both).1),
            _ => Ok([0; 3]),
        };
        let [owner, descriptor, inode] = peers.agree(words)?[0];
        peers.join(made.map_or_else(|| Self::open(owner, descriptor, inode), |made| Ok(made.0)))
    }

    fn make(start: u64) -> Result<(Self, [u64; 3])> {
        let file = system::memory_file(c"ht-file-pointer").map_err(failed)?;
        let words = [
            process::id().into(),
            file.as_raw_fd() as u64,
            file.metadata().map_err(failed)?.ino(),
        ];
        let pointer = Self(Disk::from(file));
        pointer.update(|_| Ok(start))?;
        Ok((pointer, words))
    }

    fn open(owner: u64, descriptor: u64, inode: u64) -> Result<Self> {
        let path = format!("/proc/{owner}/fd/{descriptor}");
        // In another process namespace that number may be another process's.
        if !fs::metadata(&path).is_ok_and(|found| found.ino() == inode && found.nlink() == 0) {
            return Err(UNREACHABLE);
        }
        let file = fs::File::options().read(true).write(true).open(path);
        Ok(Self(Disk::from(file.map_err(|_| UNREACHABLE)?)))
    }

    /// Replaces the offset in one step, and gives the old one.
    pub fn update(&self, change: impl FnOnce(u64) -> Result<u64>) -> Result<u64> {
        let _lock = self.0.lock(0..8, true)?;
        let mut bytes = [0; 8];
        self.0.read(once(0..8), BytesMut::of(&mut bytes))?;
        let old = u64::from_le_bytes(bytes);
        self.0
            .write(once(0..8), Bytes::of(&[change(old)?.to_le()]), true)?;
        Ok(old)
    }
}
