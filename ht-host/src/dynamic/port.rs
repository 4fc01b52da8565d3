//! Ports, by which jobs of one user on one machine find each other.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, PoisonError};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{RecvFlags, SendFlags};

use super::Meanwhile;
use super::connection::{Connection, await_readable};
use crate::error::{Context, Error, Result};
use crate::handshake;
use crate::os::{listener::Listener, socket};

const PREFIX: &str = "ht-port-";
const NAME_LENGTH: usize = PREFIX.len() + 16;

/// A port, which is closed when this is dropped.
#[derive(Debug)]
pub struct Port {
    name: String,
    events: OwnedFd,
    /// With the clients that wait for their turn.
    listener: Mutex<(Listener, VecDeque<OwnedFd>)>,
}

impl Port {
    /// Opens one with a new name.
    pub fn open() -> Result<Self> {
        let listener = Listener::open(PREFIX, Vec::new()).context("open a port")?;
        Ok(Self {
            name: listener.name.clone(),
            events: listener.events.try_clone().context("open a port")?,
            listener: Mutex::new((listener, VecDeque::new())),
        })
    }

    /// The name that [`connect`](Self::connect) takes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Waits for a client.
    pub fn accept(&self, meanwhile: Meanwhile<'_>) -> Result<Connection> {
        (self.accept_unless(None, meanwhile)?).ok_or(Error::GivenUp)
    }

    /// The same, but it gives `None` once `alarm` is readable and no client waits.
    pub(super) fn accept_unless(
        &self,
        alarm: Option<BorrowedFd<'_>>,
        meanwhile: Meanwhile<'_>,
    ) -> Result<Option<Connection>> {
        let files: Vec<_> = [self.events.as_fd()].into_iter().chain(alarm).collect();
        loop {
            if let Some(client) = self.next_client() {
                return Ok(Some(Connection(client)));
            }
            // Another thread may take in the client that is this one's, so each pause ends the wait.
            let (mut is_first, mut has_given_up) = (true, false);
            let mut once = || {
                let time = std::mem::take(&mut is_first).then(&mut *meanwhile)?;
                has_given_up = time.is_none();
                time
            };
            match await_readable(&files, &mut once) {
                Ok(1) => return Ok(None),
                Err(error) if has_given_up => return Err(error),
                _ => {}
            }
        }
    }

    /// The first client that has not given up.
    fn next_client(&self) -> Option<OwnedFd> {
        let (listener, queue) = &mut *self.listener.lock().unwrap_or_else(PoisonError::into_inner);
        for request in listener.requests() {
            match handshake::check_knock(&request.packet) {
                Ok(()) => queue.push_back(request.connection),
                // Its length tells a client of another release that it is one.
                Err(reason) => _ = socket::send(&request.connection, reason.as_bytes(), &[]),
            }
        }
        std::iter::from_fn(|| queue.pop_front()).find(|client| {
            let mut events = [PollFd::new(client, PollFlags::RDHUP)];
            poll(&mut events, Some(&Default::default())) != Ok(1)
        })
    }

    /// Joins the queue at the port called `name`.
    pub fn connect(name: &str) -> Result<Connection> {
        let name = name.trim();
        if !name.starts_with(PREFIX) || name.len() != NAME_LENGTH {
            let reason = format!("{name:?} is not the name of one of HT's ports");
            return Err(Error::Port(reason));
        }
        let connection = match socket::connect(name) {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                return Err(Error::Port(format!(
                    "{name} has been closed, or is on another machine or in another network namespace"
                )));
            }
            connected => connected.context("connect to a port")?,
        };
        if !socket::is_same_user(&connection) {
            return Err(Error::Port(format!("{name} belongs to another user")));
        }
        socket::send(&connection, &handshake::knock(), &[]).context("connect to a port")?;
        Ok(Connection(connection))
    }

    /// Meets the process at the other end of a connected stream socket, which does the same. Gives
    /// `None` if that cannot be reached through a port. Either way it leaves nothing in the socket.
    pub fn join(socket: BorrowedFd<'_>, meanwhile: Meanwhile<'_>) -> Result<Option<Connection>> {
        let port = Self::open()?;
        let mut theirs = [0; NAME_LENGTH];
        swap_bytes(socket, port.name.as_bytes(), &mut theirs, meanwhile)?;
        if !theirs.starts_with(PREFIX.as_bytes()) {
            let reason = "the other end of the socket has not called HT's MPI_Comm_join";
            return Err(Error::Connect(reason.into()));
        }
        let is_client = port.name.as_bytes() < &theirs[..];
        let connection = is_client.then(|| Self::connect(&String::from_utf8_lossy(&theirs)).ok());
        let (has_failed, mut other_has_failed) = (matches!(connection, Some(None)), [0]);
        swap_bytes(
            socket,
            &[has_failed.into()],
            &mut other_has_failed,
            meanwhile,
        )?;
        match connection {
            Some(connection) => Ok(connection),
            None if other_has_failed != [0] => Ok(None),
            None => port.accept(meanwhile).map(Some),
        }
    }
}

fn swap_bytes(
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
