//! A Linux rank as `ht-core` sees it: how it waits, wakes its peers and copies their memory.

mod bounce;
#[allow(unsafe_code)]
mod host;
mod oversubscription;
mod service;
#[allow(unsafe_code)]
mod single_copy;
mod sleep;
mod wait_policy;
mod wakers;

pub use host::Host;
pub(crate) use host::JobInfo;
pub use single_copy::check_single_copy;
