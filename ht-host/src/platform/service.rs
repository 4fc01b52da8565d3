//! The thread that serves a rank's windows while the rank computes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use ht_core::Backoff;

use super::sleep::Sleeper;
use crate::os::{process::ask_for_short_slices, signals::with_signals_blocked};

/// How soon it looks again when asked to.
const RETRY: Duration = Duration::from_micros(50);

type Service = &'static (dyn Fn() -> bool + Sync);

/// Dropping it ends the thread.
pub(super) struct ServiceThread {
    sleeper: Sleeper,
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl ServiceThread {
    /// `None` if the thread cannot start.
    pub fn start(sleeper: Sleeper, service: Service) -> Option<Self> {
        let stopped = Arc::new(AtomicBool::new(false));
        let (its_sleeper, its_stopped) = (sleeper.clone(), Arc::clone(&stopped));
        let thread = with_signals_blocked(|| {
            let builder = std::thread::Builder::new().name("ht-window".into());
            builder.spawn(move || serve(&its_sleeper, &its_stopped, service))
        });
        Some(Self {
            sleeper,
            stopped,
            thread: Some(thread.ok()?),
        })
    }
}

impl Drop for ServiceThread {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        self.sleeper.control().service_doorbell().ring();
        self.thread.take().map(JoinHandle::join);
    }
}

fn serve(sleeper: &Sleeper, stopped: &AtomicBool, service: Service) {
    ask_for_short_slices();
    let doorbell = sleeper.control().service_doorbell();
    let backoff = sleeper.longest_poll().map(Backoff::new);
    loop {
        let ticket = doorbell.arm();
        if stopped.load(Ordering::SeqCst) {
            return;
        }
        let timeout = if service() {
            backoff.iter().for_each(Backoff::reset);
            Some(RETRY)
        } else {
            let next_sleep =
                |backoff: &Backoff| Duration::from_micros(backoff.next_micros().into());
            backoff.as_ref().map(next_sleep)
        };
        doorbell.sleep(ticket, timeout);
    }
}
