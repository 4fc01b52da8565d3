//! The shared file pointer: eight bytes of rank 0's, which leave nothing behind.

use core::iter::once;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, PoisonError};
use std::{format, fs, process};

use super::disk::{Disk, failed};
use super::peers::Peers;
use super::system;
use crate::buffer::{Bytes, BytesMut};
use crate::engine::Engine;
use crate::window::{Backing, LockKind, Origin, Place, Window};
use crate::{Element, Error, ErrorClass, Result};

pub(crate) enum SharedPointer<'e> {
    /// In a memory file, for ranks of one machine.
    File(Disk),
    /// In a window, until the file is closed.
    Window(&'e Engine, Mutex<Option<Window>>),
}

const UNREACHABLE: Error = Error::new(
    ErrorClass::UnsupportedOperation,
    "a shared file pointer needs ranks that can see each other in /proc",
);

impl<'e> SharedPointer<'e> {
    /// Collective. Rank 0 makes it, and the others open it through that rank's descriptor.
    pub fn create(peers: &Peers<'e>, start: u64) -> Result<Self> {
        if peers.spans_machines() {
            return Self::in_window(peers, start);
        }
        let mut made = None;
        let words = match peers.rank() {
            0 => Self::make(start).map(|both| made.insert(both).1),
            _ => Ok([0; 3]),
        };
        let [owner, descriptor, inode] = peers.agree(words)?[0];
        peers.join(made.map_or_else(|| Self::open(owner, descriptor, inode), |made| Ok(made.0)))
    }

    fn in_window(peers @ Peers(engine, comm): &Peers<'e>, start: u64) -> Result<Self> {
        let backing = Backing::zeroed(engine, if peers.rank() == 0 { 8 } else { 0 }, 1);
        let window = Window::new(engine, comm, backing, None, None)?;
        let pointer = Self::Window(engine, Mutex::new(Some(window)));
        peers
            .on_first(|| pointer.update(|_| Ok(start)))
            .map(|_| pointer)
    }

    /// Collective, and the last call.
    pub fn close(&self) -> Result<()> {
        let Self::Window(engine, window) = self else {
            return Ok(());
        };
        let window = window.lock().unwrap_or_else(PoisonError::into_inner).take();
        window.map_or(Ok(()), |window| window.free(engine))
    }

    fn make(start: u64) -> Result<(Self, [u64; 3])> {
        let file = system::memory_file(c"ht-file-pointer").map_err(failed)?;
        let words = [
            process::id().into(),
            file.as_raw_fd() as u64,
            file.metadata().map_err(failed)?.ino(),
        ];
        let pointer = Self::File(Disk::from(file));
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
        Ok(Self::File(Disk::from(file.map_err(|_| UNREACHABLE)?)))
    }

    /// Replaces the offset in one step, and gives the old one.
    pub fn update(&self, change: impl FnOnce(u64) -> Result<u64>) -> Result<u64> {
        let mut bytes = [0; 8];
        match self {
            Self::File(disk) => {
                let _lock = disk.lock(0..8, true)?;
                disk.read(once(0..8), BytesMut::of(&mut bytes))?;
                let new = change(u64::from_le_bytes(bytes))?.to_le_bytes();
                disk.write(once(0..8), Bytes::of(&new), true)?;
            }
            Self::Window(engine, window) => {
                let window = window.lock().unwrap_or_else(PoisonError::into_inner);
                let window =
                    (window.as_ref()).ok_or(Error::new(ErrorClass::File, "the file is closed"))?;
                let place = Place {
                    rank: 0,
                    displacement: 0,
                    count: 8,
                    datatype: u8::DATATYPE,
                };
                window.lock(engine, 0, Some(LockKind::Exclusive))?;
                let changed =
                    (window.transfer(engine, Origin::Get(BytesMut::of(&mut bytes).into()), place))
                        .and_then(|()| change(u64::from_le_bytes(bytes)))
                        .and_then(|new| {
                            window.transfer(
                                engine,
                                Origin::Put(Bytes::of(&new.to_le_bytes()).into()),
                                place,
                            )
                        });
                changed.and(window.unlock(engine, 0))?;
            }
        }
        Ok(u64::from_le_bytes(bytes))
    }
}
