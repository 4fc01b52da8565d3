//! The names of this machine.

use std::net::{IpAddr, UdpSocket};
use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use serde::{Deserialize, Serialize};

/// The same for all processes that can reach each other's abstract sockets. Host names may repeat.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// The same for all that share CPUs.
    pub boot: String,
    network_namespace: u64,
}

impl Identity {
    pub fn own() -> io::Result<Self> {
        Ok(Self {
            boot: fs::read_to_string("/proc/sys/kernel/random/boot_id")?,
            // A kernel without that file has only one.
            network_namespace: fs::metadata("/proc/self/ns/net").map_or(0, |it| it.ino()),
        })
    }
}

/// Its host name.
pub fn own_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// Whether a host name or an address is this machine's. No name server is asked, since that may take long.
pub fn is_this_machine(name: &str) -> bool {
    let is_short_for = |short: &str, long: &str| long.split('.').next() == Some(short);
    let (own, name) = (own_name().to_ascii_lowercase(), &*name.to_ascii_lowercase());
    match name.parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || UdpSocket::bind((address, 0)).is_ok(),
        Err(_) => {
            name == own
                || is_short_for(name, &own)
                || [&own, "localhost"].iter().any(|it| is_short_for(it, name))
        }
    }
}
