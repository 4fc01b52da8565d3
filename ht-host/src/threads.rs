//! A job whose ranks are threads.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use crate::diagnostics::deadlock::{Detector, HEADLINE, Watched};
use crate::diagnostics::{monitor::Monitor, table};
use crate::error::{Context, Error};
use crate::{Host, Options};

/// As much as a process's main thread usually has.
const STACK_SIZE: usize = 8 << 20;
const TICK: Duration = Duration::from_millis(250);

/// Runs `body` on a thread for each of `ranks` ranks, and returns the results in rank order.
/// `HT_*` variables override the options.
///
/// The first error or panic is passed on at once. A thread cannot be killed, so ranks that wait
/// for the one that failed are left asleep. A deadlock is an error too, once every other
/// thread of the process is blocked.
///
/// ```
/// use ht_core::Platform;
/// let ranks = ht_host::run_threads(3, Default::default(), |host| Ok::<_, ht_host::Error>(host.rank()))?;
/// assert_eq!(ranks, [0, 1, 2]);
/// # Ok::<(), ht_host::Error>(())
/// ```
pub fn run_threads<T, E>(
    ranks: usize,
    options: Options,
    body: impl Fn(Host) -> Result<T, E> + Send + Sync + 'static,
) -> Result<Vec<T>, E>
where
    T: Send + 'static,
    E: From<Error> + Send + 'static,
{
    let hosts = Host::threads(ranks, &options.with_env()?)?;
    let monitor = Monitor::of(hosts[0].memory());
    let body = Arc::new(body);
    let (report, reports) = mpsc::channel();
    for (rank, host) in hosts.into_iter().enumerate() {
        let (body, report) = (Arc::clone(&body), report.clone());
        let run = move || _ = report.send((rank, catch_unwind(AssertUnwindSafe(|| body(host)))));
        let builder = std::thread::Builder::new().name(format!("rank {rank}"));
        let thread = builder.stack_size(STACK_SIZE).spawn(run);
        thread.context(format!("start a thread for rank {rank}"))?;
    }

    let mut results = Vec::with_capacity(ranks);
    let mut deadlocks = Detector::new();
    let mut was_unwinding = None;
    while results.len() < ranks {
        match reports.recv_timeout(TICK) {
            Ok((rank, Ok(result))) => results.push((rank, result?)),
            Ok((_, Err(panic))) => resume_unwind(panic),
            Err(_) => {
                // A panic that unwinds through a request may wait for a peer that never answers.
                let unwinding = (0..ranks).find(|&rank| monitor.is_unwinding(rank));
                let before = std::mem::replace(&mut was_unwinding, unwinding);
                if let Some(rank) = unwinding.filter(|_| unwinding == before) {
                    return Err(Error::JobFailed(format!("rank {rank} panicked")).into());
                }
                let runs = |rank| results.iter().all(|&(ended, _)| ended != rank);
                let job = Watched {
                    monitor: &monitor,
                    process: Box::new(|rank| runs(rank).then(rustix::process::getpid)),
                };
                if deadlocks.is_certain([job]) {
                    let activity = |rank| match runs(rank) {
                        true => monitor.activity(rank),
                        false => "has returned".into(),
                    };
                    let table = table::render((0..ranks).map(activity));
                    let report = format!("{HEADLINE}\n{table}{}", monitor.advice());
                    return Err(Error::JobFailed(report).into());
                }
            }
        }
    }
    results.sort_by_key(|&(rank, _)| rank);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
