//! A Linux rank as `ht-core` sees it: how it waits, wakes its peers and copies their memory.

#[allow(unsafe_code)]
mod host;
mod oversubscription;
mod service;
mod sleep;
mod wait_policy;
mod wakers;

pub use host::Host;
pub(crate) use host::JobInfo;
