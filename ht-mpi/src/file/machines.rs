//! What ranks on several machines need of a file system: one file, whose locks hold among them all.

use super::{Disk, Mode, Peers};
use crate::{Error, ErrorClass, Result};

const NOT_SHARED: Error = Error::new(
    ErrorClass::UnsupportedOperation,
    "ranks on several machines can write a file only on a file system that they share and whose locks \
     reach them all (NFS without `nolock`, Lustre with `flock`, GPFS)",
);
const NOT_EVERYWHERE: Error = Error::new(
    ErrorClass::NoSuchFile,
    "the file is on rank 0's machine but not on this one; name one on a shared file system",
);
/// Far past the end of any file.
const PROBES: u64 = 1 << 62;

/// Collective. Gives the `disk` that this rank has opened after rank 0, if all have the same.
pub(crate) fn check_shared(peers: &Peers<'_>, mode: Mode, disk: Result<Disk>) -> Result<Disk> {
    let explain = |error: Error| match error.class() {
        ErrorClass::NoSuchFile => NOT_EVERYWHERE,
        _ => error,
    };
    let disk = peers.join(disk.map_err(explain))?;
    if !mode.writes() {
        // Each machine may have a copy of its own.
        return peers
            .same("the file's length", disk.len(), |&len| [len, 0, 0])
            .map(|_| disk);
    }
    // Numbers of devices and inodes say nothing across machines, but a lock that rank 0 takes does.
    let mut held = None;
    let probe = peers.on_first(|| {
        let at = PROBES + u64::from(std::process::id());
        held = Some(disk.lock(at..at + 1, true).or(Err(NOT_SHARED))?);
        Ok(at)
    });
    let is_shared = peers.rank() == 0 || probe.is_ok_and(|at| disk.is_locked_by_another(at));
    let checked = peers.join(is_shared.then_some(()).ok_or(NOT_SHARED));
    drop(held);
    probe.and(checked).or(Err(NOT_SHARED)).map(|()| disk)
}
