//! Ports, by which jobs find each other. A name is that of an abstract socket, and then `@` and the
//! address of a [`Gate`] if the job has a network.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use rustix::event::{PollFd, PollFlags, poll};

use super::Meanwhile;
use super::connection::{Connection, await_readable, swap_bytes};
use super::gate::Gate;
use crate::error::{Context, Error, Result};
use crate::handshake;
use crate::os::{listener::Listener, socket};

const PREFIX: &str = "ht-port-";
const NAME_LENGTH: usize = PREFIX.len() + 16;
/// With a host name of 64 bytes, the most that Linux allows.
const LONGEST_NAME: usize = 128;

static IS_REACHABLE: AtomicBool = AtomicBool::new(false);

/// A port, which is closed when this is dropped.
#[derive(Debug)]
pub struct Port {
    name: String,
    /// One of them is readable when a client has come.
    events: Vec<OwnedFd>,
    /// With the clients that wait for their turn.
    listeners: Mutex<(Listener, Option<Gate>, VecDeque<Connection>)>,
}

impl Port {
    /// Says whether the process has a network, so that its ports are for other machines too.
    pub(crate) fn set_reachable(has_network: bool) {
        IS_REACHABLE.store(has_network, Relaxed);
    }

    /// Opens one with a new name.
    pub fn open() -> Result<Self> {
        let gate = IS_REACHABLE.load(Relaxed).then(Gate::open).transpose();
        gate.and_then(Self::with_gate).context("open a port")
    }

    pub(super) fn open_on_this_machine() -> Result<Self> {
        Self::with_gate(None).context("open a port")
    }

    fn with_gate(gate: Option<Gate>) -> std::io::Result<Self> {
        let listener = Listener::open(PREFIX, Vec::new())?;
        let (mut name, mut events) = (listener.name.clone(), vec![listener.events.try_clone()?]);
        if let Some(gate) = &gate {
            name = format!("{name}@{}", gate.address);
            events.push(gate.listener.try_clone()?.into());
        }
        let listeners = Mutex::new((listener, gate, VecDeque::new()));
        Ok(Self {
            name,
            events,
            listeners,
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
        let files: Vec<_> = self.events.iter().map(AsFd::as_fd).chain(alarm).collect();
        loop {
            if let Some(client) = self.next_client() {
                return Ok(Some(client));
            }
            // Another thread may take in the client that is this one's, so each pause ends the wait.
            let (mut is_first, mut has_given_up) = (true, false);
            let mut once = || {
                let time = std::mem::take(&mut is_first).then(&mut *meanwhile)?;
                has_given_up = time.is_none();
                time
            };
            match await_readable(&files, &mut once) {
                Ok(index) if index == self.events.len() => return Ok(None),
                Err(error) if has_given_up => return Err(error),
                _ => {}
            }
        }
    }

    /// The first client that has not given up.
    fn next_client(&self) -> Option<Connection> {
        let (listener, gate, queue) = &mut *self
            .listeners
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        queue.extend(
            gate.iter_mut()
                .flat_map(Gate::clients)
                .map(Connection::Stream),
        );
        for request in listener.requests() {
            match handshake::check_knock(&request.packet) {
                Ok(()) => queue.push_back(Connection::Packets(request.connection)),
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
        let whole = name.trim();
        let (name, gate) = whole.split_once('@').unwrap_or((whole, ""));
        if !name.starts_with(PREFIX) || name.len() != NAME_LENGTH {
            let reason = format!("{whole:?} is not the name of one of HT's ports");
            return Err(Error::Port(reason));
        }
        let connection = match socket::connect(name) {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused && !gate.is_empty() => {
                let place = gate.split('/').next().unwrap_or_default();
                let unreachable = |error| {
                    Error::Port(format!(
                        "{name} has been closed, or {place} cannot be reached: {error}"
                    ))
                };
                return Gate::call(gate)
                    .map(Connection::Stream)
                    .map_err(unreachable);
            }
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                return Err(Error::Port(format!(
                    "{name} has been closed, or is on another machine and its job lacks HT_USE_NETWORK=on"
                )));
            }
            connected => connected.context("connect to a port")?,
        };
        if !socket::is_same_user(&connection) {
            return Err(Error::Port(format!("{name} belongs to another user")));
        }
        socket::send(&connection, &handshake::knock(), &[]).context("connect to a port")?;
        Ok(Connection::Packets(connection))
    }

    /// Meets the process at the other end of a connected stream socket, which does the same. Gives
    /// `None` if that cannot be reached through a port. Either way it leaves nothing in the socket.
    pub fn join(socket: BorrowedFd<'_>, meanwhile: Meanwhile<'_>) -> Result<Option<Connection>> {
        let port = Self::open()?;
        let (ours, mut theirs) = (format!("{:LONGEST_NAME$}", port.name), [0; LONGEST_NAME]);
        swap_bytes(socket, ours.as_bytes(), &mut theirs, meanwhile)?;
        if !theirs.starts_with(PREFIX.as_bytes()) {
            let reason = "the other end of the socket has not called HT's MPI_Comm_join";
            return Err(Error::Connect(reason.into()));
        }
        let is_client = ours.as_bytes() < &theirs[..];
        // A rank with no network has no use for a gate.
        let theirs = &theirs[..if IS_REACHABLE.load(Relaxed) {
            LONGEST_NAME
        } else {
            NAME_LENGTH
        }];
        let connection = is_client.then(|| Self::connect(&String::from_utf8_lossy(theirs)).ok());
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
