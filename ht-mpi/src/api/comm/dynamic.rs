//! Starting more ranks, and connecting to other jobs.

use std::ffi::OsString;
use std::path::PathBuf;

use ht_host::internal::dynamic;
use ht_host::internal::launch;

use super::InterComm;
use crate::{Comm, Mpi, Result, ops};

/// A command line for [`Comm::spawn`], and how many ranks run it.
#[derive(Clone, Debug)]
pub struct Program(launch::Program);

impl Program {
    /// `ranks` ranks of the program at `path`. A bare name is looked up in `PATH`, then in the
    /// working directory.
    pub fn new(path: impl Into<PathBuf>, ranks: usize) -> Self {
        Self(launch::Program::new(path, ranks))
    }

    /// `ranks` ranks of the running program, without arguments.
    pub fn current(ranks: usize) -> Result<Self> {
        Ok(Self(launch::Program::current(ranks)?))
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self(self.0.args(arguments))
    }

    /// Sets an environment variable. The ranks inherit all others from the root.
    #[must_use]
    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        Self(self.0.env(name, value))
    }

    /// Sets the ranks' working directory, which is otherwise the root's.
    #[must_use]
    pub fn current_dir(self, directory: impl Into<PathBuf>) -> Self {
        Self(self.0.current_dir(directory))
    }
}

/// Where this user's other jobs on this machine can [connect](Comm::connect). Dropping it closes it.
///
/// ```
/// # ht_mpi::run_threads(2, |mpi| {
/// let (world, alone) = (mpi.world(), mpi.self_comm()?);
/// let other = if world.rank() == 0 {
///     let port = ht_mpi::Port::open()?;
///     world.send(1, 0, port.name().as_bytes())?;
///     alone.accept(0, Some(&port))?
/// } else {
///     let mut name = [0u8; 24];
///     world.receive(0, 0, &mut name)?;
///     alone.connect(0, str::from_utf8(&name).unwrap())?
/// };
/// assert_eq!(other.remote_size(), 1);
/// other.disconnect()
/// # }).unwrap();
/// ```
#[derive(Debug)]
pub struct Port(dynamic::Port);

impl Port {
    /// Opens one with a new name.
    pub fn open() -> Result<Self> {
        let opened = dynamic::Port::open().map(Self);
        opened.map_err(|error| crate::Error::from(error).in_call("MPI_Open_port"))
    }

    /// The name that a client needs.
    pub fn name(&self) -> &str {
        self.0.name()
    }
}

impl<'m> Comm<'m> {
    /// Starts `programs` as one new job, which is the other side of the result. Collective; only the
    /// programs of `root` count. The new ranks get their side from [`Mpi::take_parent`].
    ///
    /// ```no_run
    /// use ht_mpi::Program;
    /// let mpi = ht_mpi::init()?;
    /// match mpi.take_parent() {
    ///     Some(parent) => parent.send(0, 0, &(parent.rank() as u32))?,
    ///     None => {
    ///         let workers = mpi.world().spawn(0, [Program::current(4)?])?;
    ///         workers.receive(3, 0, &mut 0u32)?;
    ///     }
    /// }
    /// # Ok::<(), ht_mpi::Error>(())
    /// ```
    pub fn spawn(
        &self,
        root: usize,
        programs: impl IntoIterator<Item = Program>,
    ) -> Result<InterComm<'m>> {
        let programs = || Ok(programs.into_iter().map(|program| program.0).collect());
        let made = self.remake("MPI_Comm_spawn", |engine, raw| {
            ops::spawn(engine, (raw, root), programs, &mut 0)
        });
        made.map(InterComm)
    }

    /// Waits for a group to connect to the `port` of `root`. Collective; the other ranks need no port.
    pub fn accept(&self, root: usize, port: Option<&Port>) -> Result<InterComm<'m>> {
        let none = crate::Error::new(crate::ErrorClass::Port, "the root has given no port");
        let made = self.remake("MPI_Comm_accept", |engine, raw| {
            ops::accept(engine, (raw, root), || Ok((&port.ok_or(none)?.0, None)))
        });
        made.map(InterComm)
    }

    /// Waits until the port that `root` names accepts this group. Collective.
    pub fn connect(&self, root: usize, port: &str) -> Result<InterComm<'m>> {
        let made = self.remake("MPI_Comm_connect", |engine, raw| {
            ops::connect(engine, (raw, root), || Ok((port, None)))
        });
        made.map(InterComm)
    }
}

impl InterComm<'_> {
    /// Finishes this rank's sends on it, waits for all ranks of both sides, and frees it. Once no
    /// communicator joins two jobs, neither ends if the other fails.
    pub fn disconnect(self) -> Result<()> {
        let engine = self.0.engine.clone();
        engine.call("MPI_Comm_disconnect", || {
            ops::disconnect(&engine, self.raw())
        })?;
        drop(self);
        ops::release_guests(&engine);
        Ok(())
    }
}

impl Mpi {
    /// The intercommunicator to the ranks that have [spawned](Comm::spawn) this job, if any have. Only
    /// the first call gives it, so that it can be [disconnected](InterComm::disconnect).
    pub fn take_parent(&self) -> Option<InterComm<'_>> {
        let parent = self.parent().lock().take()?;
        Some(InterComm(self.world().wrap(parent)))
    }
}
