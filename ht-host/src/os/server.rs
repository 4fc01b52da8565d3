//! A thread that hands the same packets to each process of this user that connects.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::io::retry_on_intr;
use rustix::net::{self, SocketFlags};

use super::signals::with_signals_blocked;
use super::socket;
use super::thread::{USHER, Worker};

/// A packet, and the descriptors that go with it.
pub(crate) type Parcel = (Vec<u8>, Vec<OwnedFd>);

/// Its thread ends when all clients have come, or when it is dropped.
#[derive(Debug)]
pub struct Server {
    listener: Arc<OwnedFd>,
    _thread: Worker,
}

impl Server {
    pub(crate) fn start(
        listener: OwnedFd,
        clients: usize,
        parcels: Vec<Parcel>,
    ) -> io::Result<Self> {
        let listener = Arc::new(listener);
        let served = Arc::clone(&listener);
        let serve = move || {
            let accept = || retry_on_intr(|| net::accept_with(&served, SocketFlags::CLOEXEC)).ok();
            let welcome = std::iter::from_fn(accept).filter(|it| socket::is_same_user(it));
            for client in welcome.take(clients) {
                // A client that has gone reports its own failure.
                _ = parcels.iter().try_for_each(|(packet, files)| {
                    let files: Vec<_> = files.iter().map(AsFd::as_fd).collect();
                    socket::send(&client, packet, &files)
                });
            }
            socket::shut_down_if_own(&served);
            // Those who are queued would wait for as long as the socket is open.
            std::iter::from_fn(accept).for_each(drop);
        };
        let _thread = with_signals_blocked(|| Worker::start(USHER, serve))?;
        Ok(Self { listener, _thread })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        socket::shut_down_if_own(&self.listener);
    }
}
