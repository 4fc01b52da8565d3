//! Finding, claiming and mapping part of a file or device.

use std::fs::{File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::ownership::{self, Content};
use super::sysfs::Attributes;
use crate::error::{Context, Result};
use crate::os::files::{self, LockKind};
use crate::os::mapping::Mapping;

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

    /// Makes the file if it is missing or empty, and checks that it can be mapped. Its name may
    /// have been mistyped, so a file that holds something is never extended, and a file or disk
    /// that holds anything but a region is taken only with `overwrite`.
    pub fn prepare(&self, overwrite: bool) -> Result<()> {
        let is_device_name = self.path.parent() == Some(Path::new("/dev"));
        let attempt = || {
            let file = self.open(!is_device_name)?;
            let metadata = file.metadata()?;
            let is_new = metadata.is_file() && metadata.len() == 0;
            if is_new {
                files::check_size(self.end())?;
                file.set_len(self.end())?;
            }
            let (mapping, is_device) = self.map_file(&file)?;
            if is_device && !metadata.file_type().is_block_device() {
                return Ok(());
            }
            let content = match is_new {
                true => Content::Zeroes,
                false => Content::of(&file)?,
            };
            match content {
                Content::Zeroes | Content::Region => ownership::mark(mapping.region()),
                Content::Data if !overwrite => {
                    return Err(invalid(
                        "it holds data that is no region of HT; name another file, or allow this \
                         with `overwrite = true` under [region]"
                            .into(),
                    ));
                }
                Content::Data => {}
            }
            Ok(())
        };
        attempt().context(self.action())
    }

    /// Takes `ranks` of the region for this process.
    pub fn claim(&self, ranks: Range<usize>) -> Result<Claim> {
        let file = self.open(false).context(self.action())?;
        let [start, end] =
            [ranks.start, ranks.end].map(|rank| self.offset.saturating_add(rank as u64));
        if let Err(error) = files::try_lock(&file, &(start..end), LockKind::Exclusive) {
            let reason = match error.kind() {
                io::ErrorKind::WouldBlock => invalid("another process has it".into()),
                _ => error,
            };
            let action = format!("take rank {} of {}", ranks.start, self.path.display());
            return Err(reason).context(action);
        }
        Ok(Claim { _locked: file })
    }

    /// The mapping, and whether it is of a device's memory.
    pub(super) fn map(&self) -> Result<(Mapping, bool)> {
        let file = self.open(false).context(self.action())?;
        self.map_file(&file).context(self.action())
    }

    fn map_file(&self, file: &File) -> io::Result<(Mapping, bool)> {
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() < self.end() {
            let (has, needs) = (metadata.len(), self.end());
            return Err(invalid(format!(
                "the file has {has} bytes and needs {needs}; extend it or remove it"
            )));
        }
        let uio = Attributes::of(&self.path, &metadata)?;
        let (start, skipped) = self.position(uio.as_ref())?;
        // A PCI resource looks like a plain file.
        let is_device = !metadata.is_file() || self.path.canonicalize()?.starts_with("/sys");
        Ok((Mapping::new(file, start, skipped, self.bytes)?, is_device))
    }

    /// The offset for `mmap`, and how far into that mapping the place is.
    fn position(&self, uio: Option<&Attributes>) -> io::Result<(u64, u64)> {
        let page = rustix::param::page_size() as u64;
        match uio {
            // UIO reads the page number as the number of a map, and maps from that map's first
            // page.
            Some(uio) => Ok((
                u64::from(self.map) * page,
                uio.map_offset(self.map)?.saturating_add(self.offset),
            )),
            None if self.map == 0 => Ok((self.offset / page * page, self.offset % page)),
            None => Err(invalid(format!("only a UIO device has a map {}", self.map))),
        }
    }
}

#[cfg(test)]
mod tests {
    use ht_core::LINE;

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
        place.prepare(false).unwrap();
        let (mapping, _) = place.map().unwrap();
        mapping.region().store(4, u32::from_le_bytes(*b"here"));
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
                .prepare(false)
                .unwrap_err()
                .to_string()
                .contains("has 5 bytes and needs 5248")
        );
        assert_eq!(std::fs::read(&place.path).unwrap(), b"notes");
    }

    #[test]
    fn data_is_taken_only_when_asked_and_a_file_that_was_made_is_taken_again() {
        let directory = tempfile::tempdir().unwrap();
        let place = place(&directory);
        place.prepare(false).unwrap();
        place.map().unwrap().0.region().store(LINE, 77);
        place.prepare(false).unwrap();

        // The data may lie outside the place.
        let data = [&b"notes"[..], &[0; 8192]].concat();
        std::fs::write(&place.path, &data).unwrap();
        for _ in 0..2 {
            let message = place.prepare(false).unwrap_err().to_string();
            assert!(message.contains("overwrite = true"), "{message}");
            place.prepare(true).unwrap();
        }
        assert_eq!(std::fs::read(&place.path).unwrap(), data);
    }

    #[test]
    fn a_uio_map_starts_at_its_offset_in_the_page() {
        let directory = tempfile::tempdir().unwrap();
        let uio = Attributes::stand_in(directory.path(), "any", 0x840);
        let place = place(&directory);
        assert_eq!(
            place.position(Some(&uio)).unwrap(),
            (0, 0x840 + place.offset)
        );
        let missing = Place { map: 1, ..place }.position(Some(&uio));
        assert!(missing.unwrap_err().to_string().contains("map1/offset"));
    }

    #[test]
    fn a_rank_has_one_holder_at_a_time() {
        let directory = tempfile::tempdir().unwrap();
        let place = place(&directory);
        place.prepare(false).unwrap();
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
