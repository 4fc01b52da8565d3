//! Single copy: reading and writing a peer's private memory.

mod bounce;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::{io, ptr};

use ht_core::{CopyError, Reach};
use rustix::thread::{CapabilitySet, capabilities};

pub(crate) use bounce::STRING_COPY_IS_SLOW;

use crate::error::{Context, Result};
use crate::region::{ControlBlock, Identity, Memory};

/// A nonce by which peers know this process, and a word on which they try writing. It is static
/// because a peer may do so at any time.
static PROBE: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

/// What is known of a peer: its reach in the two low bits, above them its process id.
const UNKNOWN: u32 = 0;
const UNREACHABLE: u32 = 3;

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Read,
    Write,
}

pub(crate) struct Copier {
    /// What this rank does to others, and lets them do.
    allowed: Reach,
    /// `None` if the peers are threads of this process.
    peers: Option<Box<[AtomicU32]>>,
    /// This rank, unless the peers are of another job.
    rank: Option<usize>,
}

impl Copier {
    pub fn new(rank: Option<usize>, ranks: usize, enabled: bool, threads: bool) -> Self {
        let allowed = match enabled {
            false => Reach::None,
            // Valgrind does not see another process write, and would call the data uninitialised.
            true if !threads && crate::os::process::is_under_valgrind() => Reach::Read,
            true => Reach::ReadWrite,
        };
        Self {
            allowed,
            peers: (!threads).then(|| (0..ranks).map(|_| AtomicU32::new(UNKNOWN)).collect()),
            rank,
        }
    }

    pub fn identity(&self, memory: &Memory) -> Result<Identity> {
        let fresh = crate::os::random().context("draw a nonce")? | 1;
        let kept = PROBE[0].compare_exchange(0, fresh, Ordering::Relaxed, Ordering::Relaxed);
        Ok(Identity {
            pid: std::process::id(),
            access: self.allowed as u32,
            probe_address: PROBE.as_ptr().expose_provenance() as u64,
            nonce: kept.err().unwrap_or(fresh),
            region_address: memory.region().pointer(0, 0).addr() as u64,
        })
    }

    /// The peer's process and the reach into it; no process if it is this one.
    #[inline]
    fn route(&self, memory: &Memory, peer: usize) -> (Option<u32>, Reach) {
        let Some(peers) = self.peers.as_ref().filter(|_| Some(peer) != self.rank) else {
            return (None, self.allowed);
        };
        let Some(slot) = peers.get(peer) else {
            return (None, Reach::None);
        };
        let mut known = slot.load(Ordering::Relaxed);
        if known == UNKNOWN
            && let Some(identity) = ControlBlock::of(memory, peer).identity()
        {
            known = self.probe(identity);
            slot.store(known, Ordering::Relaxed);
        }
        let reach = [Reach::None, Reach::Read, Reach::ReadWrite, Reach::None][known as usize & 3];
        (Some(known >> 2), reach)
    }

    /// In another namespace the peer's id names some other process, which lacks the nonce.
    #[cold]
    fn probe(&self, peer: Identity) -> u32 {
        let access = peer.access.min(self.allowed as u32);
        let has_nonce = || read_word(peer.pid, peer.probe_address).is_ok_and(|it| it == peer.nonce);
        if access == 0 || peer.pid >= 1 << 30 || peer.nonce & 1 == 0 || !has_nonce() {
            return UNREACHABLE;
        }
        let (word, scratch) = (&mut [0; 8], peer.probe_address + 8);
        // SAFETY: the word after the nonce is there to be overwritten.
        let mut write =
            || unsafe { transfer(Direction::Write, peer.pid, word.as_mut_ptr(), scratch, 8) };
        let reach = match access > 1 && write().is_ok() {
            true => Reach::ReadWrite,
            false => Reach::Read,
        };
        peer.pid << 2 | reach as u32
    }

    #[inline]
    pub fn reach(&self, memory: &Memory, peer: usize) -> Reach {
        self.route(memory, peer).1
    }

    /// # Safety
    /// `local` is valid for the access, and the peer has lent `remote`.
    pub unsafe fn copy(
        &self,
        memory: &Memory,
        direction: Direction,
        peer: usize,
        local: *mut u8,
        remote: u64,
        length: usize,
    ) -> std::result::Result<(), CopyError> {
        let (process, reach) = self.route(memory, peer);
        let near = ptr::with_exposed_provenance_mut(remote as usize);
        let (needed, from, to) = match direction {
            Direction::Read => (Reach::Read, near, local),
            Direction::Write => (Reach::ReadWrite, local, near),
        };
        if reach < needed {
            return Err(CopyError::Denied);
        }
        let Some(pid) = process else {
            // SAFETY: the peer is in this process, so the range that it lent is valid here.
            unsafe { ptr::copy(from, to, length) };
            return Ok(());
        };
        // SAFETY: each piece lies within both ranges, and fits the buffer.
        let through = |buffer: *mut u8, at: usize, piece: usize| unsafe {
            let (local, remote) = (local.wrapping_add(at), remote.wrapping_add(at as u64));
            match direction {
                Direction::Read => transfer(direction, pid, buffer, remote, piece)
                    .map(|()| local.copy_from_nonoverlapping(buffer, piece)),
                Direction::Write => {
                    buffer.copy_from_nonoverlapping(local, piece);
                    transfer(direction, pid, buffer, remote, piece)
                }
            }
        };
        let bounced = bounce::if_slow(from.addr(), to.addr(), length, through);
        // SAFETY: the range that is written is `local`, or the one that the peer lent for it.
        let at_once = || unsafe { transfer(direction, pid, local, remote, length) };
        bounced.unwrap_or_else(at_once).map_err(|error| {
            if error.raw_os_error() == Some(libc::EFAULT) {
                return CopyError::Fault;
            }
            if let Some(peers) = &self.peers {
                peers[peer].store(UNREACHABLE, Ordering::Relaxed);
            }
            CopyError::Denied
        })
    }
}

fn read_word(pid: u32, address: u64) -> io::Result<u64> {
    let mut word = 0u64;
    // SAFETY: `word` has room for eight bytes.
    unsafe { transfer(Direction::Read, pid, (&raw mut word).cast(), address, 8) }.map(|()| word)
}

/// # Safety
/// Whichever of the two ranges is written may be written.
unsafe fn transfer(
    direction: Direction,
    pid: u32,
    local: *mut u8,
    remote: u64,
    length: usize,
) -> io::Result<()> {
    let remote = usize::try_from(remote).map_err(|_| io::ErrorKind::Unsupported)?;
    let call = match direction {
        Direction::Read => libc::process_vm_readv,
        Direction::Write => libc::process_vm_writev,
    };
    let mut done = 0;
    // One call moves less than 2 GiB, and stops short before a page that faults.
    while done < length {
        let here = libc::iovec {
            iov_base: local.wrapping_add(done).cast(),
            iov_len: length - done,
        };
        let there = libc::iovec {
            iov_base: ptr::without_provenance_mut(remote.wrapping_add(done)),
            ..here
        };
        // SAFETY: the kernel checks that both ranges are mapped, and stays within `length`.
        match unsafe { call(pid as libc::pid_t, &here, 1, &there, 1, 0) } {
            ..0 => return Err(io::Error::last_os_error()),
            0 => return Err(io::Error::from_raw_os_error(libc::EFAULT)),
            moved => done += moved as usize,
        }
    }
    Ok(())
}

/// Whether the ranks of a job that this process starts could use single copy, or else why not.
pub fn check_single_copy() -> std::result::Result<(), String> {
    let address = PROBE.as_ptr().expose_provenance() as u64;
    read_word(std::process::id(), address).map_err(|error| {
        format!("the kernel or a seccomp filter refuses process_vm_readv: {error}")
    })?;
    // A process may always read itself, so Yama has to be asked. Ranks lift its level 1 themselves.
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let privileged =
        capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_PTRACE));
    match scope.trim() {
        "2" if !privileged => Err("kernel.yama.ptrace_scope is 2".into()),
        "3" => Err("kernel.yama.ptrace_scope is 3".into()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_is_reached_as_far_as_both_allow_and_only_with_its_nonce() {
        let settings = crate::Options::default().settings(2).unwrap();
        let memory = Memory::create(2, &settings).unwrap();
        let copier = Copier::new(Some(0), 2, true, false);
        let identity = copier.identity(&memory).unwrap();
        let reached = |reach: Reach| match check_single_copy() {
            Ok(()) => identity.pid << 2 | reach as u32,
            Err(_) => UNREACHABLE,
        };
        assert_eq!(copier.probe(identity), reached(Reach::ReadWrite));
        let probe_with = |change: fn(&mut Identity)| {
            let mut changed = identity;
            change(&mut changed);
            copier.probe(changed)
        };
        assert_eq!(probe_with(|it| it.access = 1), reached(Reach::Read));
        assert_eq!(probe_with(|it| it.access = 0), UNREACHABLE);
        assert_eq!(probe_with(|it| it.nonce = !it.nonce), UNREACHABLE);
        assert_eq!(probe_with(|it| it.nonce ^= 2), UNREACHABLE);
        assert_eq!(probe_with(|it| it.probe_address = 8), UNREACHABLE);
        assert_eq!(
            Copier::new(Some(0), 2, false, false).probe(identity),
            UNREACHABLE
        );
    }
}
