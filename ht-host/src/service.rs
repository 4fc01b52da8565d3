//! The thread that serves a rank's windows while the rank computes.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use ht_core::Backoff;

use crate::bed::Bed;

/// How soon it looks again when asked to.
const RETRY: Duration = Duration::from_micros(50);

type Service = &'static (dyn Fn() -> bool + Sync);

#[derive(Default)]
pub(crate) struct ServiceThread(Mutex<Option<Server>>);

impl ServiceThread {
    /// False if the thread cannot start.
    pub fn start(&self, bed: Bed, service: Service) -> bool {
        let mut server = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *server = Server::start(bed, service);
        server.is_some()
    }

    pub fn stop(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Dropping it ends the thread.
struct Server {
    bed: Bed,
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    fn start(bed: Bed, service: Service) -> Option<Self> {
        let stopped = Arc::new(AtomicBool::new(false));
        let (its_bed, its_stopped) = (bed.clone(), Arc::clone(&stopped));
        let thread = with_signals_blocked(|| {
            let builder = std::thread::Builder::new().name("ht-window".into());
            builder.spawn(move || serve(&its_bed, &its_stopped, service))
        });
        Some(Self {
            bed,
            stopped,
            thread: Some(thread.ok()?),
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        self.bed.desk().service_bell().ring();
        self.thread.take().map(JoinHandle::join);
    }
}

fn serve(bed: &Bed, stopped: &AtomicBool, service: Service) {
    ask_for_short_slices();
    let bell = bed.desk().service_bell();
    let backoff = bed.longest_poll().map(Backoff::new);
    loop {
        let ticket = bell.arm();
        if stopped.load(Ordering::SeqCst) {
            return;
        }
        let timeout = if service() {
            backoff.iter().for_each(Backoff::reset);
            Some(RETRY)
        } else {
            let nap = |backoff: &Backoff| Duration::from_micros(backoff.next_micros().into());
            backoff.as_ref().map(nap)
        };
        bell.sleep(ticket, timeout);
    }
}

/// A thread started in `body` leaves the program's signals to the program's threads.
fn with_signals_blocked<T>(body: impl FnOnce() -> T) -> T {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        // A fault in window memory must still reach its handler.
        for fault in [libc::SIGSEGV, libc::SIGBUS] {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
        let value = body();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        value
    }
}

/// From Linux 6.12, a thread with shorter time slices than the one that is running takes over as
/// soon as it wakes. Older kernels ignore the request, and favour a thread that has slept.
fn ask_for_short_slices() {
    const SHORTEST_NANOSECONDS: u64 = 100_000;
    let size = size_of::<libc::sched_attr>();
    // SAFETY: the attributes are integers, and both calls stay within their `size` bytes.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0
            && attributes.sched_policy == libc::SCHED_OTHER as u32
        {
            attributes.sched_runtime = SHORTEST_NANOSECONDS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}
