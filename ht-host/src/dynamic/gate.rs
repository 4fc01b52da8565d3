//! The TCP socket by which clients on other machines reach a port. Only the leaders' notes cross it.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream, ToSocketAddrs};
use std::time::Duration;

use crate::handshake;
use crate::os::{machine::own_name, random};

/// Above this, the caller that has been silent for longest is dropped.
const MOST_CALLERS: usize = 64;
const CONNECT_TIME: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Gate {
    pub listener: TcpListener,
    /// `HOST:PORT/SECRET`.
    pub address: String,
    password: Vec<u8>,
    /// Those that have not given the password yet.
    callers: VecDeque<TcpStream>,
}

/// It also shows that the client is of this release.
fn password(secret: &str) -> Vec<u8> {
    [secret.as_bytes(), &handshake::knock()].concat()
}

impl Gate {
    pub fn open() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, 0))?;
        listener.set_nonblocking(true)?;
        let secret = format!("{:016x}", random()?);
        Ok(Self {
            address: format!("{}:{}/{secret}", own_name(), listener.local_addr()?.port()),
            listener,
            password: password(&secret),
            callers: VecDeque::new(),
        })
    }

    /// The callers that have given the password since the last look. Strangers are dropped.
    pub fn clients(&mut self) -> Vec<TcpStream> {
        let new = self
            .listener
            .incoming()
            .map_while(Result::ok)
            .take(MOST_CALLERS);
        let new = new.filter(|it| it.set_nonblocking(true).is_ok());
        let (mut clients, mut given) = (Vec::new(), self.password.clone());
        for mut caller in std::mem::take(&mut self.callers).into_iter().chain(new) {
            match caller.peek(&mut given) {
                Ok(length) if length == 0 || given[..length] != self.password[..length] => {}
                Ok(length) if length == given.len() => {
                    let ready = caller
                        .read_exact(&mut given)
                        .and_then(|()| prepare(&caller));
                    clients.extend(ready.ok().map(|()| caller));
                }
                Err(error) if error.kind() != ErrorKind::WouldBlock => {}
                _ => self.callers.push_back(caller),
            }
        }
        (self.callers).drain(..self.callers.len().saturating_sub(MOST_CALLERS));
        clients
    }

    /// Joins the queue of the gate with that `address`.
    pub fn call(address: &str) -> io::Result<TcpStream> {
        let (place, secret) = address.split_once('/').ok_or(ErrorKind::InvalidInput)?;
        let place = place.to_socket_addrs()?.find(|it| it.is_ipv4());
        let place = place.ok_or(ErrorKind::AddrNotAvailable)?;
        let mut stream = TcpStream::connect_timeout(&place, CONNECT_TIME)?;
        prepare(&stream)?;
        stream.write_all(&password(secret)).map(|()| stream)
    }
}

fn prepare(stream: &TcpStream) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)
}
