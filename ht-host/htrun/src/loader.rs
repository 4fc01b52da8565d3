//! Has the ranks' dynamic loader find the libraries that were installed with this launcher.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use ht_host::internal::launch::Program;

const AUDITOR: &str = "libht_audit.so";

/// It holds only HT's libraries, so the search for others is as it was. Cargo alone installs none.
fn directory() -> Option<PathBuf> {
    let directory = std::env::current_exe()
        .ok()?
        .parent()?
        .parent()?
        .join("lib/ht");
    // The loader's lists have no way to quote these.
    let can_be_listed = !directory
        .as_os_str()
        .as_bytes()
        .iter()
        .any(|byte| b":;$".contains(byte));
    (can_be_listed && directory.join(AUDITOR).is_file()).then_some(directory)
}

pub fn with_libraries(programs: Vec<Program>) -> Vec<Program> {
    let Some(directory) = directory() else {
        return programs;
    };
    let point = |program: Program| {
        (program.append_env("LD_LIBRARY_PATH", &directory))
            .append_env("LD_AUDIT", &directory.join(AUDITOR))
    };
    programs.into_iter().map(point).collect()
}
