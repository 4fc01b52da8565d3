//! The socket between the leaders of two groups.

use std::io::ErrorKind;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};

use super::Meanwhile;
use crate::error::{Context, Error, Result};
use crate::os::socket;

/// One leader's end.
#[derive(Debug)]
pub struct Connection(pub(super) OwnedFd);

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
        // It may have said why before it went.
        socket::send(&self.0, packet, &[]).ok();
        await_readable(&[self.0.as_fd()], meanwhile)?;
        match socket::receive(&self.0) {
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
