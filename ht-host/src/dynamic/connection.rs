//! The socket between the leaders of two groups.

use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{RecvFlags, SendFlags};

use super::Meanwhile;
use crate::error::{Context, Error, Result};
use crate::os::socket;

/// One leader's end.
#[derive(Debug)]
pub enum Connection {
    /// A Unix socket that keeps packets apart.
    Packets(OwnedFd),
    /// To another machine.
    Stream(TcpStream),
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Packets(socket) => socket.as_fd(),
            Self::Stream(socket) => socket.as_fd(),
        }
    }
}

/// Waits until one of `files` is readable, and gives the first that is.
pub(super) fn await_readable(files: &[BorrowedFd<'_>], meanwhile: Meanwhile<'_>) -> Result<usize> {
    let mut waits: Vec<_> = (files.iter().map(|it| PollFd::new(it, PollFlags::IN))).collect();
    let mut patience = Default::default();
    loop {
        poll(&mut waits, Some(&patience)).ok();
        if let Some(index) = waits.iter().position(|wait| !wait.revents().is_empty()) {
            return Ok(index);
        }
        let time = meanwhile().ok_or(Error::GivenUp)?;
        patience = time.try_into().unwrap_or_default();
    }
}

impl Connection {
    /// Sends a packet, and gives the other side's, which must be as long.
    pub fn swap(&self, packet: &[u8], meanwhile: Meanwhile<'_>) -> Result<Vec<u8>> {
        let gone = || Error::Connect("the other side has gone, or has closed its port".into());
        let Self::Packets(socket) = self else {
            let mut answer = vec![0; packet.len()];
            return match swap_bytes(self.as_fd(), packet, &mut answer, meanwhile) {
                Ok(()) => Ok(answer),
                Err(Error::GivenUp) => Err(Error::GivenUp),
                Err(_) => Err(gone()),
            };
        };
        // It may have said why before it went.
        socket::send(socket, packet, &[]).ok();
        await_readable(&[socket.as_fd()], meanwhile)?;
        match socket::receive(socket) {
            Ok((answer, _)) if answer.len() == packet.len() => Ok(answer),
            Ok((answer, _)) if answer.is_empty() => Err(gone()),
            Ok(_) => Err(Error::Connect(
                "the other side is of another release of HT".into(),
            )),
            Err(error) if error.kind() == ErrorKind::ConnectionReset => Err(gone()),
            Err(error) => Err(error).context("hear the other side"),
        }
    }
}

/// Sends `ours` on a stream socket, and fills `theirs` from it.
pub(super) fn swap_bytes(
    socket: BorrowedFd<'_>,
    mut ours: &[u8],
    mut theirs: &mut [u8],
    meanwhile: Meanwhile<'_>,
) -> Result<()> {
    const ACTION: &str = "use the socket";
    while !ours.is_empty() {
        let send = || rustix::net::send(socket, ours, SendFlags::NOSIGNAL);
        ours = &ours[rustix::io::retry_on_intr(send).context(ACTION)?..];
    }
    while !theirs.is_empty() {
        await_readable(&[socket], meanwhile)?;
        match rustix::net::recv(socket, &mut *theirs, RecvFlags::empty()).context(ACTION)? {
            (0, _) => return Err(io::Error::from(ErrorKind::UnexpectedEof)).context(ACTION),
            (length, _) => theirs = &mut theirs[length..],
        }
    }
    Ok(())
}
