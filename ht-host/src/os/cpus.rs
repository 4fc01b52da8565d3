//! The CPUs that this process may use.

use std::fs;

use rustix::thread::{CpuSet, sched_getaffinity};

/// A hardware thread. The order keeps those that share caches together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cpu {
    pub package: i32,
    pub core: i32,
    pub id: usize,
}

/// The affinity mask, or nothing if the kernel does not tell.
fn allowed() -> Vec<usize> {
    let mask = sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&id| mask.is_set(id)).collect()
}

/// The allowed CPUs, in order.
pub(crate) fn topology() -> Vec<Cpu> {
    let read = |id: usize, file: &str| -> Option<i32> {
        let path = format!("/sys/devices/system/cpu/cpu{id}/topology/{file}");
        let text = fs::read_to_string(path).ok()?;
        // Of a list such as "0-1" or "0,64", the first member names the core.
        text.split([',', '-', '\n']).next()?.parse().ok()
    };
    let cpu = |id| Cpu {
        package: read(id, "physical_package_id").unwrap_or(0),
        core: read(id, "thread_siblings_list").unwrap_or(id as i32),
        id,
    };
    let mut cpus: Vec<Cpu> = allowed().into_iter().map(cpu).collect();
    cpus.sort_unstable();
    cpus
}

/// How many ranks can run at once, given the affinity mask and the cgroup's quota.
pub fn usable_cpus() -> usize {
    let quota = super::cgroup::cpu_quota().map_or(usize::MAX, |cpus| cpus as usize);
    allowed().len().min(quota).max(1)
}
