//! Joining a job that a cluster's launcher has started: Slurm's `srun`, Hydra's `mpiexec`, `prterun`.
//!
//! Its process manager serves only to bring the ranks together, and is let go of before the program
//! goes on. From then on the ranks [watch each other](crate::diagnostics::peer_watch).

mod manager;
mod meeting;
mod plan;
mod pmi;
#[allow(unsafe_code)]
mod pmix;

use std::env;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rustix::process::{Pid, getpid};

use crate::diagnostics::{peer_watch::PeerWatch, roll::Roll};
use crate::error::{Context, Error, Result};
use crate::guests::Membership;
use crate::handshake::{PROGRAM_VARIABLE, SIZE_VARIABLE};
use crate::network::Network;
use crate::options::Options;
use crate::os::{process, procfs, signals::with_signals_blocked};
use crate::platform::{Host, JobInfo};
use manager::ProcessManager;
use meeting::{Met, meet};
use pmi::Pmi;
use pmix::Pmix;

/// The variables in which launchers give the size of their job, the innermost launcher's first.
const SIZES: [(&str, &str); 5] = [
    ("OMPI_COMM_WORLD_SIZE", "Open MPI's launcher"),
    ("PMI_SIZE", "MPICH's launcher, or one like it,"),
    ("MPI_LOCALNRANKS", "MPICH's launcher"),
    ("MV2_COMM_WORLD_SIZE", "MVAPICH's launcher"),
    ("SLURM_STEP_NUM_TASKS", "Slurm's srun"),
];

/// The job's size as the environment has it, the variable that has it, and who has set that.
pub(crate) fn announced_size() -> Option<(usize, &'static str, &'static str)> {
    let size = |variable| env::var(variable).ok()?.parse().ok();
    let announce = |(variable, launcher)| Some((size(variable)?, variable, launcher));
    // htrun sets them too, and the user has taken this process out of its job.
    (SIZES.into_iter().find_map(announce)).filter(|&(ranks, ..)| Some(ranks) != size(SIZE_VARIABLE))
}

fn is_announced_alone() -> bool {
    matches!(announced_size(), Some((1, ..)))
}

/// Whether a process manager has started this process, or an ancestor, as one of several.
pub(crate) fn is_launched() -> bool {
    let is_set = |name| env::var_os(name).is_some();
    (is_set(pmi::SOCKET_VARIABLE) || is_set(pmix::JOB_VARIABLE)) && !is_announced_alone()
}

/// Joins the job, or gives `None` if this process is a job of its own.
pub(crate) fn join(options: &Options) -> Result<Option<Host>> {
    // Hydra, inside a step of Slurm's, passes on that step's PMIx. No launcher passes on a socket.
    let socket = pmi::inherited_socket();
    let has_pmix = env::var_os(pmix::JOB_VARIABLE).is_some();
    let launcher = (socket.as_ref()).map_or_else(pmix::launcher, |&(_, launcher)| launcher);
    if (has_pmix || is_launched()) && is_child_of_a_rank(launcher) {
        return Ok(None);
    }
    let met = match socket {
        Some(_) if is_announced_alone() => None,
        Some((socket, _)) => meet_in_time(|| Pmi::connect(socket), options)?,
        None if has_pmix => match pmix::Library::load() {
            Err(_) if is_announced_alone() => None,
            library => meet_in_time(|| Pmix::connect(library?), options)?,
        },
        None => return refuse_without_manager().map(|()| None),
    };
    met.map(|met| become_rank(met, launcher, options))
        .transpose()
}

/// Such a process has inherited the variables of a rank that is taken.
fn is_child_of_a_rank(launcher: Option<Pid>) -> bool {
    let mut wrappers = procfs::ancestors(getpid()).take_while(|&pid| Some(pid) != launcher);
    wrappers.any(Roll::is_open_in)
}

fn refuse_without_manager() -> Result<()> {
    match announced_size() {
        Some((ranks @ 2.., variable, launcher)) => Err(Error::ForeignLauncher {
            launcher,
            variable,
            ranks,
        }),
        _ => Ok(()),
    }
}

/// A manager's calls have no deadline, and `srun` leaves a job running when a rank dies early.
fn meet_in_time<M: ProcessManager>(
    connect: impl FnOnce() -> Result<M> + Send + 'static,
    options: &Options,
) -> Result<Option<Met>> {
    let seconds = options.settings(1)?.start_timeout;
    let ((sender, receiver), options) = (mpsc::channel(), options.clone());
    let body = move || _ = sender.send(connect().and_then(|manager| meet(manager, &options)));
    let builder = std::thread::Builder::new().name("ht-meeting".into());
    let thread = with_signals_blocked(|| builder.spawn(body)).context("start a thread")?;
    let met = (receiver.recv_timeout(Duration::from_secs(seconds.into()))).map_err(|_| {
        Error::JobFailed(format!(
            "not all ranks have called MPI_Init after {seconds} s; one may have failed before it, \
             or the job needs a greater HT_START_TIMEOUT"
        ))
    })?;
    thread.join().ok();
    met
}

fn become_rank(met: Met, launcher: Option<Pid>, options: &Options) -> Result<Host> {
    let (memory, welcome) = (Arc::new(met.memory), met.welcome);
    let settings = options.settings(memory.layout().ranks())?;
    let membership = Membership::among_peers(welcome.job, options, &settings, met.end);
    let job = JobInfo {
        threads: false,
        oversubscribed: welcome.oversubscribed,
        sleepers_fence: welcome.sleepers_fence,
        launcher,
        // A job that `htrun` has handed over is one program to its launcher.
        program: (env::var(PROGRAM_VARIABLE)
            .ok()
            .and_then(|it| it.parse().ok()))
        .unwrap_or(met.program),
    };
    process::print_whole_lines();
    let mut host = Host::new((Arc::clone(&memory), membership), met.rank, options, job)?;
    let (roll, mut tell) = (&*Box::leak(Box::new(met.roll)), None);
    if let Some((directory, endpoint)) = met.network {
        let home = ((&memory, met.rank), directory);
        let network = Network::over(endpoint, home, options, Some(roll))?;
        host = host.with_network(Arc::clone(&network));
        tell = Some(Box::new(move |has_found_it| network.pass_on_failure(has_found_it)) as _);
    }
    let watch = PeerWatch::start((&memory, met.rank), roll, tell).context("start a thread")?;
    (host.cpus, host.peer_watch) = (Some(welcome.cpus), Some(watch.into()));
    Ok(host)
}
