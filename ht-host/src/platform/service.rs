//! The thread that serves a rank's windows while the rank computes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ht_core::Backoff;

use super::sleep::Sleeper;
use crate::os::{process::ask_for_short_slices, signals::with_signals_blocked, thread::Worker};

/// How soon it looks again when asked to.
const RETRY: Duration = Duration::from_micros(50);

type Service = &'static (dyn Fn() -> bool + Sync);

/// Dropping it ends the thread.
pub(super) struct ServiceThread {
    sleeper: Sleeper,
    stopped: Arc<AtomicBool>,
    _thread: Worker,
}

impl ServiceThread {
    /// `None` if the thread cannot start.
    pub fn start(sleeper: Sleeper, service: Service) -> Option<Self> {
        let stopped = Arc::new(AtomicBool::new(false));
        let (its_sleeper, its_stopped) = (sleeper.clone(), Arc::clone(&stopped));
        let body = move || serve(&its_sleeper, &its_stopped, service);
        Some(Self {
            sleeper,
            stopped,
            _thread: with_signals_blocked(|| Worker::start("ht-window", body)).ok()?,
        })
    }
}

impl Drop for ServiceThread {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        self.sleeper.control().service_doorbell().ring();
    }
}

fn serve(sleeper: &Sleeper, stopped: &AtomicBool, service: Service) {
    ask_for_short_slices();
    let doorbell = sleeper.control().service_doorbell();
    // The peers in a named region cannot ring this thread.
    let backoff = sleeper.named.as_ref().map(|named| Backoff::new(named.poll));
    loop {
        let ticket = doorbell.arm();
        if stopped.load(Ordering::SeqCst) {
            return;
        }
        let timeout = if service() {
            backoff.iter().for_each(Backoff::reset);
            Some(RETRY)
        } else {
            let micros = backoff.as_ref().map(Backoff::next_micros);
            micros.map(|micros| Duration::from_micros(micros.into()))
        };
        doorbell.sleep(ticket, timeout);
    }
}
