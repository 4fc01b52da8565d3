//! Safe wrappers for what Linux offers and the standard library does not.

pub(crate) mod cgroup;
pub(crate) mod cpus;
pub(crate) mod descriptor;
pub(crate) mod files;
pub(crate) mod heap;
pub(crate) mod listener;
pub(crate) mod machine;
pub(crate) mod mapping;
pub(crate) mod process;
pub(crate) mod procfs;
pub(crate) mod server;
pub(crate) mod signals;
pub(crate) mod socket;
pub(crate) mod thread;

pub(crate) fn now() -> std::time::Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.try_into().unwrap_or_default()
}

pub(crate) fn random() -> std::io::Result<u64> {
    let mut bytes = [0; 8];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}
