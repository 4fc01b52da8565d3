//! Published names. Each is a socket of its publisher's, so there is no server and nothing is left.

use std::io::ErrorKind;
use std::time::Duration;

use rustix::net::SocketFlags;
use rustix::net::sockopt::{Timeout, set_socket_timeout};

use crate::error::{Context, Error, Result};
use crate::os::{server::Server, socket};

/// The longest name of a service, in bytes.
const LONGEST_SERVICE: usize = 1024;
/// A publisher answers at once, unless it has been stopped.
const PATIENCE: Duration = Duration::from_secs(10);

/// A name, which is published until this is dropped.
#[derive(Debug)]
pub struct Publication {
    _server: Server,
}

/// A socket's name is too short for the service's, which therefore comes with each answer.
fn socket_name(service: &[u8]) -> Result<String> {
    if !(1..=LONGEST_SERVICE).contains(&service.len()) {
        let length = service.len();
        return Err(Error::Service(format!(
            "a service's name has 1 to {LONGEST_SERVICE} bytes, and this one has {length}"
        )));
    }
    // FNV-1a.
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    let hash = service.iter().fold(0xcbf2_9ce4_8422_2325, mix);
    let user = rustix::process::geteuid().as_raw();
    Ok(format!("ht-service-{user}-{hash:016x}"))
}

impl Publication {
    /// Lets this user's processes on this machine look up `port` under the name `service`.
    pub fn new(service: &[u8], port: &[u8]) -> Result<Self> {
        let listener = match socket::listen(&socket_name(service)?, SocketFlags::empty()) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {
                let service = String::from_utf8_lossy(service);
                return Err(Error::Service(format!("{service:?} is published already")));
            }
            listening => listening.context("publish a name")?,
        };
        let answer = ([service, b"\0", port].concat(), Vec::new());
        let _server =
            Server::start(listener, usize::MAX, vec![answer]).context("publish a name")?;
        Ok(Self { _server })
    }
}

/// The port that a process of this user has published for `service`.
pub fn look_up(service: &[u8]) -> Result<Option<Vec<u8>>> {
    const ACTION: &str = "look up a name";
    let connection = match socket::connect(&socket_name(service)?) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => return Ok(None),
        connected => connected.context(ACTION)?,
    };
    if !socket::is_same_user(&connection) {
        return Ok(None);
    }
    set_socket_timeout(&connection, Timeout::Recv, Some(PATIENCE)).context(ACTION)?;
    let (answer, _) = match socket::receive(&connection) {
        Err(error) if error.kind() == ErrorKind::ConnectionReset => return Ok(None),
        received => received.context(ACTION)?,
    };
    let port = (answer.strip_prefix(service)).and_then(|rest| rest.strip_prefix(b"\0"));
    Ok(port.map(<[u8]>::to_vec))
}
