//! The socket on which processes ask to join the job.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::epoll;
use rustix::net::{SocketAddrUnix, SocketFlags};
use rustix::process::Pid;

use crate::handshake::{Answer, Hello};
use crate::os::socket;

pub(super) struct Listener {
    pub name: String,
    socket: OwnedFd,
    /// Readable when someone has connected or has sent a request.
    pub events: OwnedFd,
    /// Connections of this user that have sent nothing yet.
    silent: VecDeque<(OwnedFd, Option<Pid>)>,
}

/// A process of this user that asks for a rank.
pub(super) struct JoinRequest {
    pub hello: Hello,
    pub pid: Option<Pid>,
    connection: OwnedFd,
}

impl JoinRequest {
    /// A process that has died meanwhile is noticed by other means.
    pub fn answer(&self, answer: &Answer, files: &[BorrowedFd<'_>]) {
        if let Err(error) = socket::send(&self.connection, &answer.encode(), files) {
            let reason = format!("the launcher cannot pass the region: {error}");
            refuse(&self.connection, reason);
        }
    }
}

/// Has `events` report `token` whenever `source` is readable.
pub(super) fn add_readable(events: &OwnedFd, source: impl AsFd, token: u64) -> io::Result<()> {
    let token = epoll::EventData::new_u64(token);
    Ok(epoll::add(events, source, token, epoll::EventFlags::IN)?)
}

fn refuse(connection: &OwnedFd, reason: String) {
    socket::send(connection, &Answer::Refused(reason).encode(), &[]).ok();
}

impl Listener {
    /// The name is abstract, so it is gone when the launcher is.
    pub fn open() -> io::Result<Self> {
        let name = format!("ht-{:016x}", crate::os::random()?);
        let socket = socket::open(SocketFlags::NONBLOCK)?;
        let address = SocketAddrUnix::new_abstract_name(name.as_bytes())?;
        rustix::net::bind(&socket, &address)?;
        rustix::net::listen(&socket, i32::MAX)?;
        let events = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        add_readable(&events, &socket, 0)?;
        Ok(Self {
            name,
            socket,
            events,
            silent: VecDeque::new(),
        })
    }

    /// Takes in a bounded number of connections, so that a flood cannot stall the supervisor, and
    /// returns the requests that have been made.
    pub fn requests(&mut self) -> Vec<JoinRequest> {
        for _ in 0..16 {
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            let Ok(connection) = rustix::net::accept_with(&self.socket, flags) else {
                break;
            };
            let owner = rustix::process::geteuid().as_raw();
            match socket::peer(&connection) {
                Ok((user, pid)) if user == owner => {
                    add_readable(&self.events, &connection, 0).ok();
                    self.silent.push_back((connection, pid));
                }
                _ => refuse(&connection, format!("the job belongs to user {owner}")),
            }
        }
        let mut requests = Vec::new();
        for (connection, pid) in std::mem::take(&mut self.silent) {
            let packet = match socket::receive(&connection) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.silent.push_back((connection, pid));
                    continue;
                }
                received => received.unwrap_or_default().0,
            };
            epoll::delete(&self.events, &connection).ok();
            match Hello::decode(&packet) {
                Ok(hello) => requests.push(JoinRequest {
                    hello,
                    pid,
                    connection,
                }),
                Err(reason) => refuse(&connection, reason),
            }
        }
        requests
    }
}
