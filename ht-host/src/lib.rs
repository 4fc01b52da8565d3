//! Linux as a [`Platform`](ht_core::Platform) for HT.
//!
//! A [`Host`] is one rank's view of a job. There are four ways to get one:
//!
//! | The ranks are | Call |
//! |---|---|
//! | processes that `htrun` started, with bare-metal nodes or without, or this one alone | [`join`] |
//! | child processes of this program | [`launch::Job`] in the parent, [`join`] in each child |
//! | threads of this program | [`run_threads`], or [`Host::threads`] |
//! | processes that something else started | [`Memory::meet`] and [`Host::attach`] in each |
//!
//! The region is a memfd, so nothing is left of a job when its last process is gone. A rank starts
//! one thread, `ht-waker`, and only if one of its requests is awaited. With a UIO doorbell it
//! starts another, `ht-uio`, and with a window over memory outside the region, `ht-window`.

#![deny(unsafe_code, missing_docs)]

mod bounce;
mod cgroup;
#[allow(unsafe_code)]
mod copy;
mod cpus;
mod desk;
mod doorbell;
mod error;
#[allow(unsafe_code)]
#[doc(hidden)]
pub mod faults;
#[allow(unsafe_code)]
#[doc(hidden)]
pub mod handshake;
#[allow(unsafe_code)]
mod host;
mod join;
pub mod launch;
mod meeting;
#[allow(unsafe_code)]
mod memory;
#[doc(hidden)]
pub mod named;
mod options;
mod patience;
#[allow(unsafe_code)]
mod process;
mod procfs;
#[allow(unsafe_code)]
mod service;
#[allow(unsafe_code)]
mod status;
#[allow(unsafe_code)]
mod store;
mod threads;
mod wakers;

pub use copy::check_single_copy;
pub use cpus::usable_cpus;
pub use error::{Error, Result};
pub use host::Host;
pub use join::{is_launched, join, join_with};
pub use meeting::Usher;
pub use memory::Memory;
#[doc(hidden)]
pub use options::number as parse_size;
pub use options::{Listing, Options};
#[doc(hidden)]
pub use status::StatusLine;
pub use store::STORE;
pub use threads::run_threads;

fn random() -> std::io::Result<u64> {
    let mut bytes = [0; 8];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}
