//! One program of a job, and how its ranks are started.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Access, access};
use rustix::process::{self, Resource, Rlimit};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::named::Assignment;
use crate::options::Options;

/// A command line, and how many ranks run it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub(super) ranks: usize,
    // Not a `PathBuf`, which is serialized only if it is UTF-8.
    path: OsString,
    arguments: Vec<OsString>,
    pub(super) variables: Vec<(OsString, OsString)>,
    /// Its variables are the whole environment.
    has_environment: bool,
    directory: Option<OsString>,
    /// In a job over a named region, the first rank that its one process stands for, and what
    /// to call them all.
    pub(super) assignment: Option<(usize, String)>,
}

impl Program {
    /// `ranks` ranks of the program at `path`. A bare name is looked up in `PATH`, then in the
    /// working directory.
    pub fn new(path: impl Into<PathBuf>, ranks: usize) -> Self {
        Self {
            ranks,
            path: path.into().into(),
            arguments: Vec::new(),
            variables: Vec::new(),
            has_environment: false,
            directory: None,
            assignment: None,
        }
    }

    /// `ranks` ranks of the running program, without arguments.
    pub fn current(ranks: usize) -> Result<Self> {
        let path = std::env::current_exe().context("find the running program")?;
        Ok(Self::new(path, ranks))
    }

    /// How many ranks run it.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable. The ranks inherit all others.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Adds to the end of a variable that is a list with colons.
    pub fn append_env(self, name: &str, entry: &Path) -> Self {
        let mut list = self.variable(name).unwrap_or_default();
        if !std::env::split_paths(&list).any(|it| it == entry) {
            list.push(if list.is_empty() { "" } else { ":" });
            list.push(entry);
        }
        self.env(name, list)
    }

    /// The value that its ranks will find.
    fn variable(&self, name: &str) -> Option<OsString> {
        let given = self.variables.iter().rfind(|(other, _)| other == name);
        given.map_or_else(|| std::env::var_os(name), |(_, value)| Some(value.clone()))
    }

    /// Sets the ranks' working directory.
    pub fn current_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directory = Some(directory.into().into());
        self
    }

    /// Gives its one process an assignment in a job over a named region, as a Linux rank or to
    /// start `node`.
    pub fn assigned(mut self, assignment: &Assignment, node: Option<&str>) -> Self {
        let ranks = assignment.describe_ranks();
        let label = node.map_or(ranks.clone(), |node| format!("node {node:?}, {ranks}"));
        self.assignment = Some((assignment.first_rank, label));
        let variables = assignment.variables().into_iter();
        variables.fold(self, |program, (name, value)| program.env(name, value))
    }

    /// What to call its process, which is the job's `index`th.
    pub(super) fn label(&self, index: usize) -> String {
        let assignment = self.assignment.clone();
        assignment.map_or_else(|| format!("rank {index}"), |(_, label)| label)
    }

    /// Looks for a bare name in these directories, which have colons between them, before `PATH`.
    pub fn searched_in(mut self, directories: &OsStr) -> Self {
        let is_bare = !self.path.as_encoded_bytes().contains(&b'/');
        let mut paths = std::env::split_paths(directories).map(|entry| entry.join(&self.path));
        if let Some(found) = paths.find(|path| is_bare && path.is_file()) {
            self.path = std::path::absolute(&found).unwrap_or(found).into();
        }
        self
    }

    /// The same for another process to start: with this one's environment, directory and `options`.
    pub(super) fn self_contained(self, options: &Options) -> Result<Self> {
        let directory = std::path::absolute(self.directory.as_deref().unwrap_or(".".as_ref()));
        let inherited = std::env::vars_os().chain(options.variables());
        Ok(Self {
            path: self.locate()?.into(),
            variables: inherited.chain(self.variables).collect(),
            has_environment: true,
            directory: Some(directory.context("find the working directory")?.into()),
            ..self
        })
    }

    fn path(&self) -> &Path {
        self.path.as_ref()
    }

    pub(super) fn name(&self) -> String {
        self.path().display().to_string()
    }

    pub(super) fn cannot_start(&self, source: io::Error) -> Error {
        let program = self.name();
        Error::Start { program, source }
    }

    /// Finds the program, so that a mistake is reported before any rank starts.
    pub(super) fn locate(&self) -> Result<PathBuf> {
        let directory = self.directory.as_deref().map_or(Path::new("."), Path::new);
        let action = format!("use {} as the working directory", directory.display());
        std::fs::metadata(directory.join(".")).context(action)?;

        let mut candidates = Vec::new();
        if !self.path.as_encoded_bytes().contains(&b'/') {
            let search = self
                .variable("PATH")
                .unwrap_or_else(|| "/bin:/usr/bin".into());
            let in_path = std::env::split_paths(&search).map(|entry| entry.join(&self.path));
            candidates.extend(in_path.filter(|path| access(path, Access::EXEC_OK).is_ok()));
        }
        candidates.extend([directory.join(&self.path), self.path().into()]);
        let found = candidates.into_iter().find(|path| path.is_file());
        let found = found.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "no such program"));
        let found = found.and_then(std::path::absolute);
        found.map_err(|error| self.cannot_start(error))
    }

    /// The command that runs it, for another launcher.
    pub fn located_command(&self) -> Result<Command> {
        Ok(self.command(&self.locate()?))
    }

    /// The command that runs the located program.
    pub(super) fn command(&self, located: &Path) -> Command {
        let mut command = Command::new(located);
        command.args(&self.arguments);
        if self.has_environment {
            command.env_clear();
        }
        command.envs(self.variables.iter().cloned());
        // Programs such as Python find their own files through the name that they were given.
        let path = self.path();
        if self.directory.is_none() && (path.components().count() > 1 || !path.exists()) {
            command.arg0(&self.path);
        }
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
            command.envs(std::fs::canonicalize(directory).map(|directory| ("PWD", directory)));
        }
        command
    }
}

/// Raises the limit on open files to what supervising `ranks` takes, and returns the old one.
pub(super) fn allow_files_for(ranks: usize, output_files: usize) -> Result<Rlimit> {
    // Two of output, the process, the one that joins, and its connection or its lifeline.
    let needed = (5 * ranks + output_files + 64) as u64;
    let old = process::getrlimit(Resource::Nofile);
    if old.current.is_some_and(|current| current < needed) {
        let action = format!("open {needed} files for {ranks} ranks (raise `ulimit -Hn`)");
        let current = Some(needed);
        process::setrlimit(Resource::Nofile, Rlimit { current, ..old }).context(action)?;
    }
    Ok(old)
}
