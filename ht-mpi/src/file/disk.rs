//! An open file, and moving bytes between it and memory.

use core::ops::Range;
use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::vec::Vec;

use ht_host::internal::files::{self, LockKind};

use super::{Mode, system};
use crate::buffer::{Bytes, BytesMut};
use crate::{Error, ErrorClass, Result};

/// Runs this close together are cheaper to move in one system call, gap and all (data sieving).
const NEAR: u64 = 2048;

/// The most bytes moved that way at once.
const SIEVE: u64 = 256 << 10;

pub(crate) struct Disk {
    file: fs::File,
    /// Whether writes may read the gaps between their runs.
    readable: bool,
    /// Whether the file size limit applies, as it does not to devices.
    is_regular: bool,
    /// Equal for two names of one file.
    pub identity: [u64; 3],
}

/// The standard's class for a failed system call.
pub(crate) fn failed(error: io::Error) -> Error {
    use ErrorClass::*;
    let (class, reason) = match error.raw_os_error() {
        Some(libc::ENOENT) => (
            NoSuchFile,
            "the file or a directory above it does not exist",
        ),
        Some(libc::EEXIST) => (FileExists, "MPI_MODE_EXCL asks for a new file"),
        Some(libc::EACCES | libc::EPERM) => {
            (Access, "the file or a directory above it forbids this")
        }
        Some(libc::EROFS) => (ReadOnly, "the file system is mounted read-only"),
        Some(libc::ENOSPC) => (NoSpace, "the disk is full"),
        Some(libc::EDQUOT) => (Quota, "the disk quota is used up"),
        Some(libc::EFBIG) => (NoSpace, "the file would pass its size limit"),
        Some(libc::EISDIR) => (BadFile, "it is a directory"),
        Some(libc::ENOTDIR | libc::ENAMETOOLONG | libc::ELOOP) => {
            (BadFile, "the path cannot be followed")
        }
        Some(libc::EBUSY | libc::ETXTBSY) => (FileInUse, "another program holds it"),
        Some(libc::EMFILE | libc::ENFILE) => (Io, "too many files are open"),
        Some(libc::EFAULT) => (Buffer, "the buffer runs into memory that cannot be used"),
        Some(errno) => return Error::argument(Io, "errno", errno),
        None => (Io, "the system accepted no data"),
    };
    Error::new(class, reason)
}

impl From<fs::File> for Disk {
    /// `file` is regular, and open for reading and writing.
    fn from(file: fs::File) -> Self {
        Self {
            file,
            readable: true,
            is_regular: true,
            identity: [0; 3],
        }
    }
}

impl Disk {
    /// Only the rank that `creates` obeys `MPI_MODE_CREATE` and `MPI_MODE_EXCL`.
    pub fn open(path: &Path, mode: Mode, creates: bool) -> Result<Self> {
        let open = |readable| {
            let file = OpenOptions::new()
                .read(readable)
                .write(mode.writes())
                .create(creates && mode.has(Mode::CREATE))
                .create_new(creates && mode.has(Mode::CREATE) && mode.has(Mode::EXCLUSIVE))
                .open(path)?;
            let metadata = file.metadata()?;
            if metadata.is_dir() {
                return Err(io::Error::from_raw_os_error(libc::EISDIR));
            }
            Ok(Self {
                file,
                readable,
                is_regular: metadata.is_file(),
                identity: [metadata.dev(), metadata.ino(), 0],
            })
        };
        match open(true) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && !mode.reads() => {
                open(false)
            }
            other => other,
        }
        .map_err(failed)
    }

    pub fn len(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(failed)?.len())
    }

    fn check_size(&self, end: u64) -> Result<()> {
        match self.is_regular {
            true => files::check_size(end).map_err(failed),
            false => Ok(()),
        }
    }

    /// A file that is past the limit already may keep its length, or be cut.
    fn check_growth(&self, len: u64) -> Result<()> {
        match len > self.len()? {
            true => self.check_size(len),
            false => Ok(()),
        }
    }

    pub fn set_len(&self, len: u64) -> Result<()> {
        self.check_growth(len)?;
        self.file.set_len(len).map_err(failed)
    }

    pub fn preallocate(&self, len: u64) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        self.check_growth(len)?;
        system::preallocate(&self.file, len).map_err(failed)
    }

    pub fn sync(&self) -> Result<()> {
        match self.file.sync_data() {
            // Devices such as /dev/null have nothing to flush.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            other => other.map_err(failed),
        }
    }

    /// Keeps other ranks' locks off `range`, which is not empty. A holder only ever waits for the disk.
    pub fn lock(&self, range: Range<u64>, exclusive: bool) -> Result<Lock<'_>> {
        let hold = match exclusive {
            true => LockKind::Exclusive,
            false => LockKind::Shared,
        };
        files::lock(&self.file, &range, hold).map_err(failed)?;
        Ok(Lock { disk: self, range })
    }

    /// Whether another open file has a lock on that byte. A device has nothing to keep apart.
    pub fn is_locked_by_another(&self, at: u64) -> bool {
        let taken = files::try_lock(&self.file, &(at..at + 1), LockKind::Exclusive);
        !self.is_regular || taken.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Has a network file system drop what it has cached, as it does for any lock.
    pub fn revalidate(&self) {
        drop(self.lock(0..1, !self.readable));
    }

    /// Fills as much of `out` as the file has from `at`, and says how much that was.
    fn read_at(&self, out: BytesMut<'_>, at: u64) -> Result<usize> {
        let mut done = 0;
        while done < out.len() {
            let rest = out.part(done, out.len() - done);
            match system::read_at(&self.file, rest, at + done as u64).map_err(failed)? {
                0 => break,
                more => done += more,
            }
        }
        Ok(done)
    }

    fn write_at(&self, data: Bytes<'_>, at: u64) -> Result<()> {
        self.check_size(at + data.len() as u64)?;
        let mut done = 0;
        while done < data.len() {
            let rest = data.part(done, data.len() - done);
            match system::write_at(&self.file, rest, at + done as u64).map_err(failed)? {
                0 => return Err(failed(io::ErrorKind::WriteZero.into())),
                more => done += more,
            }
        }
        Ok(())
    }

    /// Reads the `runs` into `out`, end to end, up to the end of the file. Gives the bytes read.
    pub fn read(&self, runs: impl Iterator<Item = Range<u64>>, out: BytesMut<'_>) -> Result<usize> {
        let (mut batches, mut sieve, mut done) = (Batches::new(runs), Vec::new(), 0);
        while let Some((span, batch)) = batches.next() {
            if let [run] = batch {
                let got = self.read_at(out.part(done, length(run)), run.start)?;
                done += got;
                if got < length(run) {
                    break;
                }
                continue;
            }
            sieve.resize(length(&span), 0u8);
            let got = self.read_at(BytesMut::of(&mut sieve), span.start)?;
            for run in batch {
                let present = &sieve[got.min(length(&(span.start..run.start)))..got];
                let len = present.len().min(length(run));
                out.part(done, len).copy_from(Bytes::of(present));
                done += len;
            }
            if got < sieve.len() {
                break;
            }
        }
        Ok(done)
    }

    /// Writes all of `data` to the `runs`, or fails. `locked` says that the caller holds a lock on them.
    pub fn write(
        &self,
        runs: impl Iterator<Item = Range<u64>>,
        data: Bytes<'_>,
        locked: bool,
    ) -> Result<()> {
        let (mut batches, mut sieve, mut done) = (Batches::new(runs), Vec::<u8>::new(), 0);
        while let Some((span, batch)) = batches.next() {
            // Writing a gap back could undo another rank's write to it, so every write locks.
            // Where the file system has no locks, no rank writes gaps.
            let lock = (!locked).then(|| self.lock(span.clone(), true));
            let whole = batch.len() > 1 && self.readable && lock.as_ref().is_none_or(Result::is_ok);
            if whole {
                sieve.resize(length(&span), 0);
                let got = self.read_at(BytesMut::of(&mut sieve), span.start)?;
                sieve[got..].fill(0);
            }
            for run in batch {
                let piece = data.part(done, length(run));
                done += piece.len();
                match whole {
                    true => BytesMut::of(&mut sieve[length(&(span.start..run.start))..])
                        .copy_from(piece),
                    false => self.write_at(piece, run.start)?,
                }
            }
            if whole {
                self.write_at(Bytes::of(&sieve), span.start)?;
            }
        }
        Ok(())
    }
}

fn length(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}

pub(crate) struct Lock<'a> {
    disk: &'a Disk,
    range: Range<u64>,
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        // Releasing a whole lock needs no resource, so it does not fail.
        let _ = files::lock(&self.disk.file, &self.range, LockKind::Released);
    }
}

/// Groups runs that rise and lie near each other.
struct Batches<I: Iterator> {
    runs: core::iter::Peekable<I>,
    batch: Vec<Range<u64>>,
}

impl<I: Iterator<Item = Range<u64>>> Batches<I> {
    fn new(runs: I) -> Self {
        Self {
            runs: runs.peekable(),
            batch: Vec::new(),
        }
    }

    /// The next group, with the range that it spans.
    fn next(&mut self) -> Option<(Range<u64>, &[Range<u64>])> {
        let mut span = self.runs.next()?;
        self.batch.clear();
        self.batch.push(span.clone());
        while let Some(run) = self.runs.next_if(|run| {
            (span.end..span.end + NEAR).contains(&run.start) && run.end - span.start <= SIEVE
        }) {
            span.end = run.end;
            self.batch.push(run);
        }
        Some((span, &self.batch))
    }
}
