//! Why a job cannot be started or joined.

use std::io;

/// The result of starting or joining a job.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure to start or join a job. Its message is complete, and meant for the user.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its description")]
pub enum Error {
    #[error(
        "unknown setting {name:?}{}; `htrun --info` lists the settings",
        nearest.map(|nearest| format!(" (the nearest is {nearest})")).unwrap_or_default()
    )]
    #[non_exhaustive]
    UnknownSetting {
        name: String,
        nearest: Option<&'static str>,
    },
    #[error("bad value {value:?} for {name}: {reason}")]
    #[non_exhaustive]
    BadValue {
        name: String,
        value: String,
        reason: String,
    },
    #[error(transparent)]
    Transport(#[from] ht_core::Error),
    #[error("cannot {action}: {source}")]
    #[non_exhaustive]
    System { action: String, source: io::Error },
    #[error("cannot start {program}: {source}")]
    #[non_exhaustive]
    Start { program: String, source: io::Error },
    #[error("cannot join the job named in HT_JOB_SOCKET: {0}")]
    Join(String),
    #[error(
        "this program uses HT, but {launcher} started it as one of {ranks} ranks ({variable} is set), \
         and neither PMI's socket (PMI_FD) nor PMIx has reached it, so each would be a job of its \
         own; start it with `htrun -n {ranks}`, or give srun `--mpi=pmi2` or `--mpi=pmix`"
    )]
    #[non_exhaustive]
    ForeignLauncher {
        launcher: &'static str,
        variable: &'static str,
        ranks: usize,
    },
    #[error("{0}")]
    JobFailed(String),
    #[error("{0}")]
    Spawn(String),
    #[error("{0}")]
    Port(String),
    #[error("{0}")]
    Service(String),
    #[error("{0}")]
    Connect(String),
    #[error("the other side did not come in time")]
    GivenUp,
}

pub(crate) trait Context<T> {
    /// Says what was being done, as in "cannot `action`".
    fn context(self, action: impl Into<String>) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for std::result::Result<T, E> {
    fn context(self, action: impl Into<String>) -> Result<T> {
        self.map_err(|source| Error::System {
            action: action.into(),
            source: source.into(),
        })
    }
}
