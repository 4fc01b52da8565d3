//! A socket on which processes of this user make requests.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::epoll;
use rustix::net::SocketFlags;
use rustix::process::Pid;

use super::socket;

#[derive(Debug)]
pub(crate) struct Listener {
    pub name: String,
    socket: OwnedFd,
    /// Readable when someone has connected or has sent a request.
    pub events: OwnedFd,
    /// Connections of this user that have sent nothing yet.
    silent: VecDeque<(OwnedFd, Option<Pid>)>,
    /// The packet that another user gets.
    refusal: Vec<u8>,
}

/// The first packet on a connection, which is empty if the other side has hung up.
#[derive(Debug)]
pub(crate) struct Request {
    pub packet: Vec<u8>,
    pub files: Vec<OwnedFd>,
    pub pid: Option<Pid>,
    /// It does not block.
    pub connection: OwnedFd,
}

/// Has `events` report `token` whenever `source` is readable.
pub(crate) fn add_readable(events: &OwnedFd, source: impl AsFd, token: u64) -> io::Result<()> {
    let token = epoll::EventData::new_u64(token);
    Ok(epoll::add(events, source, token, epoll::EventFlags::IN)?)
}

impl Listener {
    /// Its name is `prefix` and a random number. It is abstract, so it is gone when the process is.
    pub fn open(prefix: &str, refusal: Vec<u8>) -> io::Result<Self> {
        let name = format!("{prefix}{:016x}", super::random()?);
        let socket = socket::listen(&name, SocketFlags::NONBLOCK)?;
        let events = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        add_readable(&events, &socket, 0)?;
        Ok(Self {
            name,
            socket,
            events,
            silent: VecDeque::new(),
            refusal,
        })
    }

    /// Takes in a bounded number of connections, so that a flood cannot stall the caller, and
    /// returns the requests that have been made.
    pub fn requests(&mut self) -> Vec<Request> {
        for _ in 0..16 {
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            let Ok(connection) = rustix::net::accept_with(&self.socket, flags) else {
                break;
            };
            match socket::peer(&connection) {
                Ok((user, pid)) if user == rustix::process::geteuid().as_raw() => {
                    add_readable(&self.events, &connection, 0).ok();
                    self.silent.push_back((connection, pid));
                }
                _ => _ = socket::send(&connection, &self.refusal, &[]),
            }
        }
        let mut requests = Vec::new();
        for (connection, pid) in std::mem::take(&mut self.silent) {
            let (packet, files) = match socket::receive(&connection) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.silent.push_back((connection, pid));
                    continue;
                }
                received => received.unwrap_or_default(),
            };
            epoll::delete(&self.events, &connection).ok();
            requests.push(Request {
                packet,
                files,
                pid,
                connection,
            });
        }
        requests
    }
}

impl Drop for Listener {
    /// A forked child may still have the socket, and would leave those who connect waiting.
    fn drop(&mut self) {
        socket::shut_down_if_own(&self.socket);
    }
}
