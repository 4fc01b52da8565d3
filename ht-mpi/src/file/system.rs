//! The system calls that the standard library lacks, or has only for memory that is initialised.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use crate::buffer::{Bytes, BytesMut};

/// Repeats a call that a signal has interrupted.
fn retry(mut call: impl FnMut() -> isize) -> io::Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

pub fn read_at(file: &File, to: BytesMut<'_>, at: u64) -> io::Result<usize> {
    // SAFETY: the kernel writes only within `to`, which may be given any bytes.
    retry(|| unsafe {
        libc::pread64(
            file.as_raw_fd(),
            to.as_mut_ptr().cast(),
            to.len(),
            at as i64,
        )
    })
}

pub fn write_at(file: &File, from: Bytes<'_>, at: u64) -> io::Result<usize> {
    // SAFETY: the kernel reads only within `from`.
    retry(|| unsafe {
        libc::pwrite64(
            file.as_raw_fd(),
            from.as_ptr().cast(),
            from.len(),
            at as i64,
        )
    })
}

pub fn preallocate(file: &File, len: u64) -> io::Result<()> {
    // SAFETY: it takes only numbers.
    match unsafe { libc::posix_fallocate64(file.as_raw_fd(), 0, len as i64) } {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

/// A file that lies in memory, and in no directory.
pub fn memory_file(name: &core::ffi::CStr) -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that comes back has no other owner.
    unsafe {
        match libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}
