//! Limits that control groups, of either version, put on this process.

use std::fs;
use std::path::{Path, PathBuf};

/// How many CPUs' worth of time the tightest quota grants, if there is one.
pub(crate) fn cpu_quota() -> Option<f64> {
    let quotas = groups("cpu").filter_map(|group| cpu_quota_of(&group));
    quotas.reduce(f64::min)
}

/// How many more bytes the tightest memory limit allows, if there is one.
pub(crate) fn memory_headroom() -> Option<u64> {
    let headrooms = groups("memory").filter_map(|group| memory_headroom_of(&group));
    headrooms.min()
}

fn groups(controller: &str) -> impl Iterator<Item = PathBuf> {
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    directories(Path::new("/sys/fs/cgroup"), &membership, controller).into_iter()
}

/// The process's group and its ancestors. A container sees only the upper ones.
fn directories(mount: &Path, membership: &str, controller: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for line in membership.lines() {
        let mut fields = line.splitn(3, ':').skip(1);
        let (Some(controllers), Some(path)) = (fields.next(), fields.next()) else {
            continue;
        };
        if controllers.is_empty() || controllers.split(',').any(|name| name == controller) {
            let root = mount.join(controllers);
            let path = Path::new(path.trim_start_matches('/'));
            found.extend(path.ancestors().map(|group| root.join(group)));
        }
    }
    found
}

fn cpu_quota_of(group: &Path) -> Option<f64> {
    let (quota, period) = match fs::read_to_string(group.join("cpu.max")) {
        Ok(text) => {
            let (quota, period) = text.trim().split_once(' ')?;
            (quota.parse().ok()?, period.parse().ok()?)
        }
        Err(_) => (
            number(group, "cpu.cfs_quota_us")?,
            number(group, "cpu.cfs_period_us")?,
        ),
    };
    Some(quota as f64 / period as f64)
}

fn memory_headroom_of(group: &Path) -> Option<u64> {
    let limit = number(group, "memory.max").or_else(|| number(group, "memory.limit_in_bytes"))?;
    // Version 1 writes "no limit" as a number near 2^63.
    if limit >= 1 << 62 {
        return None;
    }
    let used =
        number(group, "memory.current").or_else(|| number(group, "memory.usage_in_bytes"))?;
    // Cached files count as used, but the kernel gives them up before it kills.
    let statistics = fs::read_to_string(group.join("memory.stat")).unwrap_or_default();
    let counter = |name: &str| -> Option<u64> {
        let mut lines = statistics.lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    };
    // The usage includes the groups below. In version 1, only the `total_` counters do too.
    let cached: u64 = ["active_file", "inactive_file"]
        .into_iter()
        .filter_map(|name| counter(&format!("total_{name}")).or_else(|| counter(name)))
        .sum();
    Some(limit.saturating_sub(used.saturating_sub(cached)))
}

fn number(group: &Path, file: &str) -> Option<u64> {
    let text = fs::read_to_string(group.join(file)).ok()?;
    text.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(files: &[(&str, &str)]) -> tempfile::TempDir {
        let group = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(group.path().join(name), text).unwrap();
        }
        group
    }

    #[test]
    fn both_versions_list_every_ancestor() {
        let found = directories(
            Path::new("/m"),
            "4:memory:/x\n2:cpu,cpuacct:/a/b\n0::/c\n",
            "cpu",
        );
        let expected = [
            "/m/cpu,cpuacct/a/b",
            "/m/cpu,cpuacct/a",
            "/m/cpu,cpuacct",
            "/m/c",
            "/m",
        ];
        assert_eq!(found, expected.map(PathBuf::from));
    }

    #[test]
    fn quotas_of_both_versions() {
        let quota = |files| cpu_quota_of(group(files).path());
        assert_eq!(quota(&[("cpu.max", "150000 100000\n")]), Some(1.5));
        assert_eq!(quota(&[("cpu.max", "max 100000\n")]), None);
        assert_eq!(
            quota(&[
                ("cpu.cfs_quota_us", "400\n"),
                ("cpu.cfs_period_us", "100\n")
            ]),
            Some(4.0)
        );
        assert_eq!(
            quota(&[("cpu.cfs_quota_us", "-1\n"), ("cpu.cfs_period_us", "100\n")]),
            None
        );
    }

    #[test]
    fn version_1_counts_the_cached_files_of_the_groups_below() {
        let limited = group(&[
            ("memory.limit_in_bytes", "1000\n"),
            ("memory.usage_in_bytes", "900\n"),
            (
                "memory.stat",
                "inactive_file 2\nactive_file 1\ntotal_inactive_file 200\ntotal_active_file 100\n",
            ),
        ]);
        assert_eq!(memory_headroom_of(limited.path()), Some(400));
    }

    #[test]
    fn cached_files_count_as_free() {
        let limited = group(&[
            ("memory.max", "1000\n"),
            ("memory.current", "900\n"),
            (
                "memory.stat",
                "anon 600\nactive_file 100\ninactive_file 200\n",
            ),
        ]);
        assert_eq!(memory_headroom_of(limited.path()), Some(400));
        assert_eq!(
            memory_headroom_of(group(&[("memory.max", "max\n")]).path()),
            None
        );
    }
}
