//! The CPUs that this process may use.

use std::fs;
use std::path::PathBuf;

use rustix::thread::{CpuSet, sched_getaffinity};

/// A hardware thread. The order keeps those that share caches together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cpu {
    pub package: i32,
    pub numa_node: i32,
    /// Of levels 3, 2 and 1, each named by its first CPU.
    pub caches: [i32; 3],
    pub core: i32,
    pub id: usize,
}

/// The affinity mask, or nothing if the kernel does not tell.
pub(crate) fn allowed() -> Vec<usize> {
    let mask = sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&id| mask.is_set(id)).collect()
}

/// The allowed CPUs, in order. Caches and NUMA nodes take long to read, so unless `in_detail` each
/// package counts as one of each.
pub(crate) fn topology(in_detail: bool) -> Vec<Cpu> {
    let cpu = |id: usize| {
        let directory = PathBuf::from(format!("/sys/devices/system/cpu/cpu{id}"));
        let read = |file: &str| -> Option<i32> {
            let text = fs::read_to_string(directory.join(file)).ok()?;
            // Of a list such as "0-1" or "0,64", the first member names the whole.
            text.split([',', '-', '\n']).next()?.parse().ok()
        };
        let cache = |level| {
            let file = |index, name| read(&format!("cache/index{index}/{name}"));
            let index = (0..5).find(|&index| in_detail && file(index, "level") == Some(level))?;
            file(index, "shared_cpu_list")
        };
        let numa_node = || {
            let mut entries = directory.read_dir().ok()?.flatten();
            entries.find_map(|it| it.file_name().to_str()?.strip_prefix("node")?.parse().ok())
        };
        Cpu {
            package: read("topology/physical_package_id").unwrap_or(0),
            numa_node: in_detail.then(numa_node).flatten().unwrap_or(0),
            caches: [3, 2, 1].map(|level| cache(level).unwrap_or(0)),
            core: read("topology/thread_siblings_list").unwrap_or(id as i32),
            id,
        }
    };
    let mut cpus: Vec<Cpu> = allowed().into_iter().map(cpu).collect();
    cpus.sort_unstable();
    cpus
}

/// How many ranks can run at once, given the affinity mask and the cgroup's quota.
pub fn usable_cpus() -> usize {
    within_quota(allowed().len())
}

/// How many of so many CPUs the cgroup's quota can keep busy.
pub(crate) fn within_quota(cpus: usize) -> usize {
    let quota = super::cgroup::cpu_quota().map_or(usize::MAX, |cpus| cpus as usize);
    cpus.min(quota).max(1)
}
