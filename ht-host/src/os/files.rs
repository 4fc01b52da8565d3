//! What the standard library lacks for files: byte-range locks, sealed memory, and the limit on
//! their size.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::fs::{self, MemfdFlags, Mode, SealFlags};
use rustix::process::{Resource, getrlimit};

unsafe extern "C" {
    /// The one that takes a `flock64`. Under its plain name, 32-bit glibc's has 32-bit offsets.
    #[cfg_attr(
        all(target_env = "gnu", target_pointer_width = "32"),
        link_name = "fcntl64"
    )]
    fn fcntl(descriptor: c_int, command: c_int, ...) -> c_int;
}

/// How a range is held. Locks belong to the open file, not to the process.
#[derive(Clone, Copy, Debug)]
pub enum LockKind {
    /// With other readers.
    Shared,
    /// Alone.
    Exclusive,
    /// No longer.
    Released,
}

/// A file of zeroes in memory, whose size no one can change.
pub(crate) fn sealed_memory(name: &str, size: usize) -> io::Result<OwnedFd> {
    check_size(size as u64)?;
    let file = fs::memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    fs::fchmod(&file, Mode::RUSR | Mode::WUSR)?;
    fs::ftruncate(&file, size as u64)?;
    fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
    super::descriptor::moved_up(file)
}

/// The size of a file that cannot shrink, and so is safe to map.
pub(crate) fn sealed_size(file: impl AsFd) -> Option<usize> {
    (fs::fcntl_get_seals(&file).ok()).filter(|seals| seals.contains(SealFlags::SHRINK))?;
    Some(
        fs::fstat(file)
            .ok()?
            .st_size
            .try_into()
            .unwrap_or(usize::MAX),
    )
}

/// Sets the lock on `range`, which is not empty, once no other is in its way.
pub fn lock(file: &File, range: &Range<u64>, kind: LockKind) -> io::Result<()> {
    set_lock(file, libc::F_OFD_SETLKW, range, kind)
}

/// As [`lock`], but fails with `WouldBlock` in place of waiting.
pub fn try_lock(file: &File, range: &Range<u64>, kind: LockKind) -> io::Result<()> {
    set_lock(file, libc::F_OFD_SETLK, range, kind)
}

fn set_lock(file: &File, command: c_int, range: &Range<u64>, kind: LockKind) -> io::Result<()> {
    let lock = libc::flock64 {
        l_type: match kind {
            LockKind::Shared => libc::F_RDLCK,
            LockKind::Exclusive => libc::F_WRLCK,
            LockKind::Released => libc::F_UNLCK,
        } as _,
        l_whence: libc::SEEK_SET as _,
        l_start: range.start as i64,
        l_len: (range.end - range.start) as i64,
        l_pid: 0,
    };
    // SAFETY: both commands read this structure.
    while unsafe { fcntl(file.as_raw_fd(), command, &raw const lock) } != 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(())
}

/// Takes a lock that is this process's, not the open file's. Closing any descriptor of the file lifts it.
pub(crate) fn lock_byte_for_process(file: impl AsFd, byte: usize) -> io::Result<()> {
    let lock = libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: byte as _,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: the command reads this structure.
    match unsafe { libc::fcntl(file.as_fd().as_raw_fd(), libc::F_SETLK, &raw const lock) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// How far this process may write into a regular file, or grow one: `ulimit -f`.
pub fn size_limit() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// Fails with `EFBIG` if `end` is past the limit, where the kernel would send a fatal `SIGXFSZ`.
pub fn check_size(end: u64) -> io::Result<()> {
    match end <= size_limit() {
        true => Ok(()),
        false => Err(io::Error::from_raw_os_error(libc::EFBIG)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_covers_its_range_and_no_more_even_past_4_gib() {
        let first = tempfile::NamedTempFile::new().unwrap();
        let second = first.reopen().unwrap();
        for start in [8, 3 << 30, 5 << 32] {
            lock(first.as_file(), &(start..start + 4), LockKind::Exclusive).unwrap();
            let is_free = |at| try_lock(&second, &(at..at + 1), LockKind::Shared).is_ok();
            assert_eq!(
                [start - 1, start, start + 3, start + 4].map(is_free),
                [true, false, false, true]
            );
            lock(first.as_file(), &(start..start + 4), LockKind::Released).unwrap();
            assert!(is_free(start));
        }
    }
}
