//! Finding, claiming and mapping part of a file or device.

use std::fs::{File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};

use ht_core::{LINE, Region};
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags};

use crate::error::{Context, Result};

/// Some bytes of a file or device.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// The file or device.
    pub path: PathBuf,
    /// Which map, if it is a UIO device.
    pub map: u32,
    /// From the start of the file or map; a multiple of 64.
    pub offset: u64,
    /// How many.
    pub bytes: usize,
}

/// Keeps other processes on this machine from taking the same ranks, until it is dropped.
#[derive(Debug)]
pub struct Claim {
    _locked: File,
}

fn invalid(reason: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason)
}

impl Place {
    fn action(&self) -> String {
        format!("map {} bytes of {}", self.bytes, self.path.display())
    }

    fn end(&self) -> u64 {
        self.offset.saturating_add(self.bytes as u64)
    }

    fn open(&self, create: bool) -> io::Result<File> {
        // O_SYNC asks /dev/mem for an uncached mapping.
        OpenOptions::new()
            .read(true)
            .write(true)
            .create(create)
            .truncate(false)
            .mode(0o600)
            .custom_flags(libc::O_SYNC)
            .open(&self.path)
    }

    /// Makes the file if it is missing or empty, and checks that it can be mapped. A file that
    /// holds something is never extended: its name may have been a slip.
    pub fn prepare(&self) -> Result<()> {
        let is_device_name = self.path.parent() == Some(Path::new("/dev"));
        let file = self.open(!is_device_name).context(self.action())?;
        if file
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() == 0)
        {
            file.set_len(self.end()).context(self.action())?;
        }
        self.map().map(drop)
    }

    /// Takes `ranks` of the region for this process.
    pub fn claim(&self, ranks: Range<usize>) -> Result<Claim> {
        let file = self.open(false).context(self.action())?;
        // SAFETY: all zeroes are a valid `flock`.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        lock.l_type = libc::F_WRLCK as _;
        lock.l_start = self.offset.saturating_add(ranks.start as u64) as _;
        lock.l_len = ranks.len() as _;
        // SAFETY: this command reads a `flock`.
        if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &raw const lock) } != 0 {
            let error = io::Error::last_os_error();
            let reason = match error.kind() {
                io::ErrorKind::WouldBlock => invalid("another process has it".into()),
                _ => error,
            };
            return Err(reason).context(format!(
                "take rank {} of {}",
                ranks.start,
                self.path.display()
            ));
        }
        Ok(Claim { _locked: file })
    }

    pub(super) fn map(&self) -> Result<Mapping> {
        self.open(false)
            .and_then(|file| self.map_file(&file))
            .context(self.action())
    }

    fn map_file(&self, file: &File) -> io::Result<Mapping> {
        if !self.offset.is_multiple_of(LINE as u64) {
            return Err(invalid(format!(
                "the offset {} is not a multiple of {LINE}",
                self.offset
            )));
        }
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() < self.end() {
            let (has, needs) = (metadata.len(), self.end());
            return Err(invalid(format!(
                "the file has {has} bytes and needs {needs}; extend it or remove it"
            )));
        }
        let resolved = self.path.canonicalize()?;
        let is_uio = !metadata.is_file()
            && resolved
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"uio"));
        let page = rustix::param::page_size() as u64;
        // UIO reads the page number as the number of a map, which always starts at its beginning.
        let (start, skipped) = if is_uio {
            (u64::from(self.map) * page, self.offset)
        } else if self.map == 0 {
            (self.offset / page * page, self.offset % page)
        } else {
            return Err(invalid(format!("only a UIO device has a map {}", self.map)));
        };
        let length = usize::try_from(skipped)
            .ok()
            .and_then(|skipped| skipped.checked_add(self.bytes))
            .ok_or(Errno::NOMEM)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks an unused address.
        let base = unsafe {
            rustix::mm::mmap(
                ptr::null_mut(),
                length,
                access,
                MapFlags::SHARED,
                file,
                start,
            )
        }?;
        let first =
            NonNull::new(base.wrapping_byte_add(skipped as usize).cast()).ok_or(Errno::NOMEM)?;
        Ok(Mapping {
            // SAFETY: the bytes are aligned, and mapped until `Mapping`, which only lends them, is dropped.
            region: unsafe { Region::new(first, self.bytes) },
            skipped: skipped as usize,
            // A PCI resource looks like a plain file.
            is_device: !metadata.is_file() || resolved.starts_with("/sys"),
        })
    }
}

/// A [`Place`] in this process's memory.
pub(super) struct Mapping {
    region: Region<'static>,
    /// How much is mapped before the region.
    skipped: usize,
    is_device: bool,
}

impl Mapping {
    pub fn region(&self) -> Region<'_> {
        self.region
    }

    pub fn is_device(&self) -> bool {
        self.is_device
    }

    /// Writes a device's register, after all earlier writes to memory.
    pub fn write_register(&self, offset: usize, value: u32) {
        let register = self.region.word(offset).as_ptr();
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        // SAFETY: the barrier has no operands, and `word` has checked the address.
        unsafe {
            // Rust's fence covers only the cores that Linux runs on.
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("dsb st");
            register.write_volatile(value.to_le());
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let base = self.region.pointer(0, 0).wrapping_sub(self.skipped);
        // SAFETY: this is what `map_file` mapped, and every borrow of it has ended.
        unsafe { rustix::mm::munmap(base.cast(), self.skipped + self.region.size()) }.ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(directory: &tempfile::TempDir) -> Place {
        Place {
            path: directory.path().join("region"),
            map: 0,
            offset: 4096 + 128,
            bytes: 1024,
        }
    }

    #[test]
    fn the_region_starts_at_its_offset() {
        let directory = tempfile::tempdir().unwrap();
        let place = place(&directory);
        place.prepare().unwrap();
        place
            .map()
            .unwrap()
            .region()
            .store(4, u32::from_le_bytes(*b"here"));
        let contents = std::fs::read(&place.path).unwrap();
        assert_eq!(
            (contents.len(), &contents[4228..4232]),
            (5248, &b"here"[..])
        );
    }

    #[test]
    fn a_short_file_is_left_as_it_is() {
        let directory = tempfile::tempdir().unwrap();
        let place = place(&directory);
        std::fs::write(&place.path, "notes").unwrap();
        assert!(
            place
                .prepare()
                .unwrap_err()
                .to_string()
                .contains("has 5 bytes and needs 5248")
        );
        assert_eq!(std::fs::read(&place.path).unwrap(), b"notes");
    }

    #[test]
    fn a_rank_has_one_holder_at_a_time() {
        let directory = tempfile::tempdir().unwrap();
        let place = place(&directory);
        place.prepare().unwrap();
        let node = place.claim(1..3).unwrap();
        place.claim(0..1).unwrap();
        assert!(
            place
                .claim(2..3)
                .unwrap_err()
                .to_string()
                .contains("another process has it")
        );
        drop(node);
        place.claim(2..3).unwrap();
    }
}
