//! Unix sockets that carry packets and file descriptors.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use rustix::io::retry_on_intr;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, Shutdown, SocketAddrUnix, SocketFlags, SocketType,
};
use rustix::process::Pid;

use super::descriptor::moved_up;

const LONGEST_PACKET: usize = 4096;
const MOST_FILES: usize = 4;

pub(crate) fn open(flags: SocketFlags) -> io::Result<OwnedFd> {
    let (kind, flags) = (SocketType::SEQPACKET, flags | SocketFlags::CLOEXEC);
    rustix::net::socket_with(AddressFamily::UNIX, kind, flags, None).map_err(Into::into)
}

/// Listens under an abstract name.
pub(crate) fn listen(name: &str, flags: SocketFlags) -> io::Result<OwnedFd> {
    let socket = open(flags)?;
    rustix::net::bind(
        &socket,
        &SocketAddrUnix::new_abstract_name(name.as_bytes())?,
    )?;
    rustix::net::listen(&socket, i32::MAX)?;
    Ok(socket)
}

pub(crate) fn connect(name: &str) -> io::Result<OwnedFd> {
    let address = SocketAddrUnix::new_abstract_name(name.as_bytes())?;
    let socket = open(SocketFlags::empty())?;
    retry_on_intr(|| rustix::net::connect(&socket, &address))?;
    Ok(socket)
}

/// A descriptor of this process's own for whatever it has inherited under that `number`.
pub(crate) fn duplicate(number: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the call takes any number, and what it returns is new, so nothing else owns it.
    unsafe {
        match libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3) {
            ..0 => Err(io::Error::last_os_error()),
            copy => Ok(OwnedFd::from_raw_fd(copy)),
        }
    }
}

/// Two connected sockets, neither of which is a standard stream that the program has closed.
pub(crate) fn pair() -> io::Result<[OwnedFd; 2]> {
    let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
    let (one, other) = rustix::net::socketpair(AddressFamily::UNIX, kind, flags, None)?;
    Ok([moved_up(one)?, moved_up(other)?])
}

/// Ends a listener or one of a [`pair`] for all who have it, unless this process is a fork of its maker.
pub(crate) fn shut_down_if_own(socket: impl AsFd) {
    let is_inherited = |(_, maker): (u32, Option<Pid>)| maker != Some(rustix::process::getpid());
    if !peer(&socket).is_ok_and(is_inherited) {
        rustix::net::shutdown(socket, Shutdown::Both).ok();
    }
}

pub(crate) fn is_same_user(socket: impl AsFd) -> bool {
    peer(socket).is_ok_and(|(user, _)| user == rustix::process::geteuid().as_raw())
}

pub(crate) fn send(socket: impl AsFd, packet: &[u8], files: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_FILES))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !files.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(files));
    }
    let data = [IoSlice::new(packet)];
    retry_on_intr(|| rustix::net::sendmsg(&socket, &data, &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

/// The next packet, which is empty if the other side has hung up. No file is a standard stream.
pub(crate) fn receive(socket: impl AsFd) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
    let mut packet = vec![0; LONGEST_PACKET];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_FILES))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut data = [IoSliceMut::new(&mut packet)];
    let received = retry_on_intr(|| {
        rustix::net::recvmsg(&socket, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    packet.truncate(received.bytes);
    let files = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(files) => Some(files.map(moved_up).collect()),
        _ => None,
    });
    Ok((packet, files.unwrap_or(Ok(Vec::new()))?))
}

/// The process at the other end as the kernel vouches for it: its user, and its id if it has one
/// in this process's namespace.
pub(crate) fn peer(socket: impl AsFd) -> io::Result<(u32, Option<Pid>)> {
    // Not rustix's call, whose result cannot hold the id 0 that an outer namespace's process gets.
    let mut peer = libc::ucred {
        pid: 0,
        uid: 0,
        gid: 0,
    };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    let socket = socket.as_fd().as_raw_fd();
    let (level, option, to) = (libc::SOL_SOCKET, libc::SO_PEERCRED, &raw mut peer);
    // SAFETY: `peer` is the structure that SO_PEERCRED fills, and `length` is its size.
    match unsafe { libc::getsockopt(socket, level, option, to.cast(), &mut length) } {
        0 => Ok((peer.uid, Pid::from_raw(peer.pid))),
        _ => Err(io::Error::last_os_error()),
    }
}
