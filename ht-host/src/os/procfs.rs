//! What `/proc` says about other processes. Each may vanish at any moment.

use std::fs;
use std::iter::successors;

use rustix::process::Pid;

/// The value on the line `name:` of a file such as `status` or `meminfo`.
pub(crate) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines()
        .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

/// A file in the process's directory. Names in it need not be UTF-8.
pub(crate) fn read(pid: Pid, file: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn parent(pid: Pid) -> Option<Pid> {
    Pid::from_raw(field(&read(pid, "status")?, "PPid")?.parse().ok()?)
}

/// The parent, the grandparent and so on.
pub(crate) fn ancestors(pid: Pid) -> impl Iterator<Item = Pid> {
    successors(parent(pid), |&pid| parent(pid))
}

fn numbered(directory: &str) -> Vec<Pid> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .collect()
}

pub(crate) fn threads(pid: Pid) -> Vec<Pid> {
    numbered(&format!("/proc/{pid}/task"))
}

pub(crate) fn children(pid: Pid) -> Vec<Pid> {
    if !fs::exists("/proc/thread-self/children").unwrap_or(false) {
        // The kernel was built without CONFIG_PROC_CHILDREN.
        return numbered("/proc")
            .into_iter()
            .filter(|&other| parent(other) == Some(pid))
            .collect();
    }
    let lists = threads(pid)
        .into_iter()
        .filter_map(|id| read(pid, &format!("task/{id}/children")));
    let list = lists.collect::<Vec<_>>().join(" ");
    list.split_whitespace()
        .filter_map(|word| Pid::from_raw(word.parse().ok()?))
        .collect()
}

/// The process and all below it, parents first.
pub(crate) fn family(pid: Pid) -> Vec<Pid> {
    let mut found = vec![pid];
    let mut next = 0;
    while let Some(&member) = found.get(next) {
        found.extend(children(member));
        next += 1;
    }
    found
}
