//! What `/proc` says about other processes. Each may vanish at any moment.

use std::fs;
use std::iter::successors;
use std::path::PathBuf;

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

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

fn parent(pid: Pid) -> Option<Pid> {
    parse_pid(field(&read(pid, "status")?, "PPid")?)
}

/// The parent, the grandparent and so on.
pub(crate) fn ancestors(pid: Pid) -> impl Iterator<Item = Pid> {
    successors(parent(pid), |&pid| parent(pid))
}

fn numbered(directory: &str) -> Vec<Pid> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| parse_pid(entry.file_name().to_str()?));
    pids.collect()
}

pub(crate) fn open_files(pid: Pid) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).into_iter();
    (entries.flatten().flatten()).filter_map(|entry| fs::read_link(entry.path()).ok())
}

pub(crate) fn threads(pid: Pid) -> Vec<Pid> {
    numbered(&format!("/proc/{pid}/task"))
}

pub(crate) fn children(pid: Pid) -> Vec<Pid> {
    if !fs::exists("/proc/thread-self/children").unwrap_or(false) {
        // The kernel was built without CONFIG_PROC_CHILDREN.
        let all = numbered("/proc").into_iter();
        return all.filter(|&other| parent(other) == Some(pid)).collect();
    }
    let list_of = |thread| read(pid, &format!("task/{thread}/children"));
    let lists: Vec<_> = threads(pid).into_iter().filter_map(list_of).collect();
    let words = lists.iter().flat_map(|list| list.split_whitespace());
    words.filter_map(parse_pid).collect()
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
