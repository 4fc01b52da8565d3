//! What ranks record about themselves, and what the launcher concludes from it.

pub(crate) mod checking;
pub(crate) mod deadlock;
pub(crate) mod failure;
#[allow(unsafe_code)]
pub(crate) mod faults;
pub(crate) mod journal;
pub(crate) mod monitor;
pub(crate) mod peer_watch;
pub(crate) mod roll;
#[allow(unsafe_code)]
pub(crate) mod status;
pub(crate) mod table;
mod waits;

pub(crate) use failure::declare_failure;
