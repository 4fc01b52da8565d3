//! Descriptors that HT keeps.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

/// A copy that is none of the standard streams. If the program has closed one, its prints must not
/// land in a file of HT's.
pub(crate) fn moved_up(descriptor: impl AsFd) -> io::Result<OwnedFd> {
    Ok(rustix::io::fcntl_dupfd_cloexec(descriptor, 3)?)
}
