//! Sharing a region among processes that know only a common name.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use ht_core::Settings;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, Shutdown, SocketAddrUnix, SocketFlags};

use super::Memory;
use crate::error::{Context, Error, Result};
use crate::os::{socket, thread::Worker};

/// The thread, `ht-usher`, that hands the region to later arrivals. It ends when all have come,
/// or when this is dropped.
#[derive(Debug)]
pub struct RegionServer {
    listener: Arc<OwnedFd>,
    _thread: Worker,
}

impl Drop for RegionServer {
    fn drop(&mut self) {
        net::shutdown(&self.listener, Shutdown::Both).ok();
    }
}

impl Memory {
    /// The region of the `ranks` processes that call this with one `name`, as one user in one
    /// network namespace, and a random number that identifies it.
    ///
    /// The first to arrive makes the region, and must keep its [`RegionServer`] until the others
    /// have come.
    pub fn meet(
        name: &str,
        ranks: usize,
        settings: &Settings,
    ) -> Result<(Self, u64, Option<RegionServer>)> {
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
            if !is_same_user(&socket) {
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

fn is_same_user(socket: impl AsFd) -> bool {
    socket::peer(socket).is_ok_and(|(user, _)| user == rustix::process::geteuid().as_raw())
}

fn start_server(
    listener: OwnedFd,
    ranks: usize,
    settings: &Settings,
) -> Result<(Memory, u64, Option<RegionServer>)> {
    const ACTION: &str = "offer the region to the other ranks on this machine";
    net::listen(&listener, ht_core::MAX_RANKS as i32).context(ACTION)?;
    let memory = Memory::create(ranks, settings)?;
    let id = crate::os::random().context(ACTION)?;
    let file = memory.as_fd().try_clone_to_owned().context(ACTION)?;
    let listener = Arc::new(listener);
    let served = Arc::clone(&listener);
    let serve = move || {
        let accept = || retry_on_intr(|| net::accept_with(&served, SocketFlags::CLOEXEC)).ok();
        let clients = std::iter::from_fn(accept).filter(|client| is_same_user(client));
        for client in clients.take(ranks - 1) {
            // A client that has gone reports its own failure.
            socket::send(client, &id.to_le_bytes(), &[file.as_fd()]).ok();
        }
        net::shutdown(&served, Shutdown::Both).ok();
    };
    let _thread = Worker::start("ht-usher", serve).context(ACTION)?;
    Ok((memory, id, Some(RegionServer { listener, _thread })))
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
