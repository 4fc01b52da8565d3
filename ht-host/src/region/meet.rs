//! Sharing a region among processes that know only a common name.

use std::os::fd::{AsFd, OwnedFd};
use std::thread;
use std::time::{Duration, Instant};

use ht_core::Settings;
use rustix::io::Errno;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, SocketAddrUnix, SocketFlags};

use super::Memory;
use crate::error::{Context, Error, Result};
use crate::os::{server::Server, socket};

impl Memory {
    /// The region of the `ranks` processes that call this with one `name`, as one user in one
    /// network namespace, and a random number that identifies it.
    ///
    /// The first to arrive makes the region, and must keep its [`Server`] until the others
    /// have come.
    pub fn meet(
        name: &str,
        ranks: usize,
        settings: &Settings,
    ) -> Result<(Self, u64, Option<Server>)> {
        const ACTION: &str = "get the region from the first rank on this machine";
        let address = SocketAddrUnix::new_abstract_name(name.as_bytes()).context(ACTION)?;
        let timeout = Duration::from_secs(settings.start_timeout.into());
        let deadline = Instant::now() + timeout;
        loop {
            let socket = socket::open(SocketFlags::empty()).context(ACTION)?;
            match net::bind(&socket, &address) {
                Err(Errno::ADDRINUSE) => {}
                Err(error) => return Err(error).context(ACTION),
                Ok(()) => return start_server(socket, ranks, settings),
            }
            for way in [Timeout::Send, Timeout::Recv] {
                set_socket_timeout(&socket, way, Some(timeout)).context(ACTION)?;
            }
            match net::connect(&socket, &address) {
                // The first has its name, but does not listen yet.
                Err(Errno::CONNREFUSED | Errno::INTR) if Instant::now() < deadline => {
                    thread::sleep(Duration::from_millis(1));
                    continue;
                }
                connected => connected.context(ACTION)?,
            }
            if !socket::is_same_user(&socket) {
                let reason = format!("another user has the socket {name}");
                return Err(Error::JobFailed(reason));
            }
            let (packet, mut files) = socket::receive(&socket).context(ACTION)?;
            let (Ok(id), Some(file)) = (packet.try_into(), files.pop()) else {
                return Err(Errno::CONNRESET).context(ACTION);
            };
            return Ok((Self::open(file)?, u64::from_le_bytes(id), None));
        }
    }
}

fn start_server(
    listener: OwnedFd,
    ranks: usize,
    settings: &Settings,
) -> Result<(Memory, u64, Option<Server>)> {
    const ACTION: &str = "offer the region to the other ranks on this machine";
    net::listen(&listener, ht_core::MAX_RANKS as i32).context(ACTION)?;
    let memory = Memory::create(ranks, settings)?;
    let id = crate::os::random().context(ACTION)?;
    let file = memory.as_fd().try_clone_to_owned().context(ACTION)?;
    let parcel = (id.to_le_bytes().into(), vec![file]);
    let server = Server::start(listener, ranks - 1, vec![parcel]).context(ACTION)?;
    Ok((memory, id, Some(server)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_with_one_name_share_one_region() {
        let name = format!("ht-test-{:x}", crate::os::random().unwrap());
        let meet = |name: &str| Memory::meet(name, 4, &Settings::SMALL).unwrap();
        let met = thread::scope(|scope| {
            [(); 4]
                .map(|()| scope.spawn(|| meet(&name)))
                .map(|rank| rank.join().unwrap())
        });
        assert_eq!(
            met.iter().filter(|(.., server)| server.is_some()).count(),
            1
        );
        let word = met[0].0.layout().status_area(0).start;
        met[0].0.region().store(word, 77);
        for (memory, id, _) in &met {
            assert_eq!((memory.region().load(word), *id), (77, met[0].1));
        }
        // Its server is dropped while it still waits for three.
        assert_ne!(meet(&format!("{name}-other")).1, met[0].1);
    }
}
