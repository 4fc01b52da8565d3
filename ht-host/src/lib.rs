//! Linux as a [`Platform`](ht_core::Platform) for HT.
//!
//! A [`Host`] is one rank's view of a job, for programs that use `ht-core`'s transport without MPI.
//! [`join`] gives the rank of a process that `htrun` or a cluster's launcher started, and
//! [`run_threads`] makes a job of threads.
//!
//! ```
//! use ht_core::{Platform, Stored, Transport};
//!
//! ht_host::run_threads(2, Default::default(), |host| {
//!     let (peer, settings) = (1 - host.rank(), *host.settings());
//!     let tables = Stored::new(ht_host::STORE, host.layout())?;
//!     let mut transport = Transport::new(host, &settings, tables)?;
//!     transport.connect(std::time::Duration::from_secs(30))?;
//!     transport.wait(None, |transport| transport.send_immediate(peer, 0, b"hello"))?;
//!     let mut buffer = [0; 5];
//!     transport.wait(None, |transport| transport.receive(&mut buffer))?;
//!     assert_eq!(&buffer, b"hello");
//!     transport.finalize();
//!     Ok::<_, ht_host::Error>(())
//! })?;
//! # Ok::<(), ht_host::Error>(())
//! ```
//!
//! The region is a memfd, so nothing is left of a job when its last process is gone. A rank starts
//! one thread, `ht-waker`, and only if one of its requests is awaited. With a UIO doorbell it
//! starts another, `ht-uio`, and with a window over memory outside the region, `ht-window`.
//! Those for spawning, connecting and other launchers are in the manual.

#![deny(unsafe_code, missing_docs)]

// Each module imports only from those above it.
mod error;

#[allow(unsafe_code)]
mod os;

mod options;
mod region;
#[allow(unsafe_code)]
mod single_copy;

mod guests;
mod handshake;

mod diagnostics;
mod named;
mod windows;

mod network;

mod platform;

mod cluster;

mod join;
mod launch;
mod threads;

mod dynamic;

pub use error::{Error, Result};
pub use join::{is_launched, join, join_with};
pub use options::Options;
pub use os::heap::STORE;
pub use platform::Host;
pub use threads::run_threads;

/// What HT's other crates need. It is no part of the API: it may change in any release, and it
/// trusts its callers.
#[doc(hidden)]
pub mod internal {
    pub use crate::diagnostics::{checking::Checking, checking::Finding, status::StatusLine};
    pub use crate::join::{join_as, launched_size};
    pub use crate::options::{Form, Listing, number as parse_size};
    pub use crate::os::cpus::usable_cpus;
    pub use crate::os::machine::{is_this_machine, own_name};
    pub use crate::os::{process::at_exit, server::Server};
    pub use crate::region::{Memory, mappings::address_space};
    pub use crate::single_copy::check_single_copy;

    pub mod dynamic {
        pub use crate::dynamic::{Connection, Greeting, Introduction, Meanwhile, Offer, Port};
        pub use crate::dynamic::{Contact, Outreach, Publication, Spawner, Spawning, look_up};
        pub use crate::guests::{GuestJob, Guests, JobName, Links, Tie};
        pub use crate::os::server::Server;
    }
    pub mod faults {
        pub use crate::diagnostics::faults::{Names, catch, touching};
        pub use crate::diagnostics::faults::{note_buffer, note_call, note_window};
    }
    pub mod files {
        pub use crate::os::files::{LockKind, check_size, lock, size_limit, try_lock};
    }
    pub mod handshake {
        pub use crate::handshake::{Answer, Hello, Welcome, knock};
    }
    pub mod journal {
        pub use crate::diagnostics::journal::{Event, Message, Moment, Traffic};
        pub use crate::diagnostics::journal::{Journal, Wanted, Writer};
    }
    pub mod launch {
        pub use crate::launch::{
            Binding, Job, Mapping, Outcome, Output, OutputFile, Placement, Program, Unit,
        };
    }
    pub mod network {
        pub use crate::network::{Arrival, Directory, Event, Link, Network, Readiness, Wire};
    }

    pub mod named {
        pub use crate::named::{Assignment, Claim, Place, RegisterWrite, Uio};
    }
}
