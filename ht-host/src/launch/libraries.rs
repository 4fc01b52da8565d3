//! Tells which MPI a program uses, from the outside.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use memchr::memmem;
use rustix::process::Pid;

use crate::handshake::SOCKET_VARIABLE;
use crate::os::procfs;

/// Remembers its answers, since every rank asks about the same few files.
#[derive(Default)]
pub(super) struct Inspector {
    contents: HashMap<(u64, u64), Contents>,
}

#[derive(Clone, Copy, Default)]
struct Contents {
    /// The file holds HT's own code.
    ht: bool,
    /// The file is, or links to, a library of the standard ABI or of MPICH's.
    known_abi: bool,
}

impl Inspector {
    fn inspect(&mut self, path: &Path) -> Option<Contents> {
        let file = fs::metadata(path).ok()?;
        let entry = self.contents.entry((file.dev(), file.ino()));
        Some(*entry.or_insert_with(|| {
            let bytes = fs::read(path).unwrap_or_default();
            let has = |text: &str| memmem::find(&bytes, text.as_bytes()).is_some();
            let libraries = [
                "\0libmpi_abi.so.1\0",
                "\0libmpi.so.12\0",
                "\0libmpich.so.12\0",
            ];
            Contents {
                ht: has(SOCKET_VARIABLE),
                known_abi: libraries.into_iter().any(has),
            }
        }))
    }

    /// Whether the process runs an MPI program, as opposed to a wrapper such as a shell.
    pub fn is_mpi_program(&mut self, pid: Pid) -> bool {
        let found = self.inspect(Path::new(&format!("/proc/{pid}/exe")));
        found.is_some_and(|found| found.ht || found.known_abi)
    }

    /// Another MPI's library that the process or one below it has loaded.
    pub fn loaded_foreign(&mut self, pid: Pid) -> Option<PathBuf> {
        procfs::family(pid).into_iter().find_map(|member| {
            let maps = procfs::read(member, "maps")?;
            self.foreign(maps.lines().filter_map(|line| line.get(line.find('/')?..)))
        })
    }

    /// Another MPI's library that the program links to.
    pub fn linked_foreign(&mut self, program: &Command) -> Option<PathBuf> {
        // The dynamic loader would tell, but only by running the program if it is a static one.
        let mut ldd = Command::new("sh");
        ldd.args(["-c", r#"exec ldd "$(command -v "$0")""#])
            .arg(program.get_program());
        let variables = program.get_envs();
        ldd.envs(variables.filter_map(|(name, value)| Some((name, value?))));
        let listing = ldd.stdin(Stdio::null()).output().ok()?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        let lines = listing.lines();
        self.foreign(lines.filter_map(|line| Some(line[line.find('/')?..].rsplit_once(" (")?.0)))
    }

    fn foreign<'a>(&mut self, paths: impl Iterator<Item = &'a str>) -> Option<PathBuf> {
        let is_mpi = |path: &&Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let stems = ["libmpi.so", "libmpich.so", "libmpi_abi.so"];
            stems.iter().any(|stem| name.starts_with(stem))
        };
        let mut libraries = paths.map(Path::new).filter(is_mpi);
        let found = libraries.find(|path| self.inspect(path).is_some_and(|found| !found.ht));
        found.map(Path::to_owned)
    }
}
