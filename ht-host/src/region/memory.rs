//! The region as a memfd.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::AtomicU64;

use ht_core::{Contents, LINE, Layout, Region, Settings};

use super::mappings::RegionFile;
use crate::error::{Context, Result};
use crate::os::{descriptor, files, mapping::Mapping};

/// A job's region, mapped into this process up to its window memory. Its descriptor can be passed
/// to other processes.
#[derive(Debug)]
pub struct Memory {
    file: RegionFile,
    pub(crate) mapping: Mapping,
    layout: Layout,
}

impl Memory {
    /// Makes the region of a new job.
    pub fn create(ranks: usize, settings: &Settings) -> Result<Self> {
        let layout = Layout::new(ranks, settings, Contents::Zeroed)?;
        let size = layout.size();
        files::check_size(size as u64).context(format!(
            "make a region of {size} bytes (lower the setting window_size, or raise `ulimit -f`)"
        ))?;
        let file = files::sealed_memory("ht-region", size).context("make the region")?;
        let memory = Self::mapped(file, layout)?;
        memory.layout.write_header(memory.region())?;
        Ok(memory)
    }

    /// Maps a region that [`create`](Self::create) made in another process.
    pub fn open(file: OwnedFd) -> Result<Self> {
        let file = descriptor::moved_up(file).context("keep the region open")?;
        let unsealed = ht_core::Error::BadHeader("it is not in a sealed memfd");
        let size = files::sealed_size(&file).ok_or(unsealed)?;
        let layout = Layout::in_header(map(&file, size.min(LINE))?.region())?;
        if layout.contents() != Contents::Zeroed {
            return Err(ht_core::Error::BadHeader("it is laid out for bare-metal nodes").into());
        }
        if size < layout.size() {
            let needed = layout.size();
            return Err(ht_core::Error::RegionTooSmall { size, needed }.into());
        }
        Self::mapped(file, layout)
    }

    fn mapped(file: OwnedFd, layout: Layout) -> Result<Self> {
        Ok(Self {
            mapping: map(&file, layout.window(0).start)?,
            file: RegionFile(file),
            layout,
        })
    }

    /// All that comes before the window memory.
    #[inline]
    pub fn region(&self) -> Region<'_> {
        self.mapping.region()
    }

    /// How it is laid out.
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The bytes of window memory that all ranks together have allocated.
    pub(crate) fn allocated(&self) -> &AtomicU64 {
        // The last word of the header's line.
        self.mapping.wide_word(LINE / 8 - 1)
    }
}

fn map(file: &OwnedFd, size: usize) -> Result<Mapping> {
    let action = format!("map a region of {size} bytes (raise `ulimit -v`)");
    Mapping::guarded(file, size).context(action)
}

impl AsFd for Memory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_could_shrink_is_refused() {
        let error = Memory::open(tempfile::tempfile().unwrap().into()).unwrap_err();
        assert!(error.to_string().contains("sealed"), "{error}");
    }
}
