//! Signal masks, and the launcher's signals as events.

use std::os::fd::{FromRawFd, OwnedFd};
use std::{io, mem, ptr};

use rustix::process::Signal;

/// What the supervisor gets when the process that the user started has died.
pub(crate) const ORPHANED: Signal = Signal::POWER;

const WATCHED: [Signal; 8] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::CHILD,
    ORPHANED,
];

/// Readable while a signal is pending.
pub(crate) struct Signals(pub OwnedFd);

pub(crate) struct Received {
    pub signal: Signal,
    /// The terminal sends it to the whole process group, so it needs no passing on.
    pub from_keyboard: bool,
}

impl Signals {
    /// Blocks the watched signals in this thread and in those that it will start.
    pub fn take_over() -> io::Result<Self> {
        // SAFETY: the set and the action are plain data, and every pointer is valid for its call.
        unsafe {
            // Were it ignored, the kernel would discard the ranks' exit statuses.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            let mut hangup: libc::sigaction = mem::zeroed();
            libc::sigaction(libc::SIGHUP, ptr::null(), &mut hangup);
            let under_nohup = hangup.sa_sigaction == libc::SIG_IGN;

            let watched = (WATCHED.into_iter().map(Signal::as_raw))
                .filter(|&signal| signal != libc::SIGHUP || !under_nohup);
            let set = set_of(watched.clone());
            // Output or a trace that passes `ulimit -f` is then an error, which can be reported.
            change_mask(libc::SIG_BLOCK, &set_of(watched.chain([libc::SIGXFSZ])));
            match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                fd => Ok(Self(OwnedFd::from_raw_fd(fd))),
            }
        }
    }

    /// The next pending signal, without waiting.
    pub fn next(&self) -> Option<Received> {
        let mut bytes = [0u8; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut bytes).ok()?;
        // SAFETY: the structure is made of integers, and `bytes` has its size.
        let info: libc::signalfd_siginfo = unsafe { mem::transmute(bytes) };
        let signal = Signal::from_named_raw(info.ssi_signo as i32)?;
        let from_keyboard =
            info.ssi_code == libc::SI_KERNEL && matches!(signal, Signal::INT | Signal::QUIT);
        Some(Received {
            signal,
            from_keyboard,
        })
    }
}

/// For a new rank, between `fork` and `exec`.
pub(super) fn unblock_all() {
    change_mask(libc::SIG_SETMASK, &set_of([]));
}

/// A thread started in `body` leaves the program's signals to the program's threads.
pub(crate) fn with_signals_blocked<T>(body: impl FnOnce() -> T) -> T {
    // A fault in window memory must still reach its handler.
    let others =
        (1..=libc::SIGRTMAX()).filter(|signal| ![libc::SIGSEGV, libc::SIGBUS].contains(signal));
    let before = change_mask(libc::SIG_BLOCK, &set_of(others));
    let value = body();
    change_mask(libc::SIG_SETMASK, &before);
    value
}

/// Undoes what `body` does to the handlers of the signals that end a program, which wait until then.
pub(crate) fn keeping_handlers<T>(body: impl FnOnce() -> T) -> T {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGINT, SIGSEGV, SIGTERM};
    // SAFETY: an action is plain data, which this call only reads out.
    let actions =
        [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGINT, SIGSEGV, SIGTERM].map(|signal| unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            (signal, action)
        });
    with_signals_blocked(|| {
        let value = body();
        for (signal, action) in actions {
            // SAFETY: the program had that action before.
            unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
        }
        value
    })
}

fn set_of(signals: impl IntoIterator<Item = libc::c_int>) -> libc::sigset_t {
    // SAFETY: a set is plain data, and all zeroes are the empty one.
    unsafe {
        let mut set = mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Returns the thread's old mask.
fn change_mask(how: libc::c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut before = set_of([]);
    // SAFETY: both pointers are to whole sets.
    unsafe { libc::pthread_sigmask(how, set, &mut before) };
    before
}

/// For example `SIGSEGV (signal 11)`.
pub(crate) fn describe(number: i32) -> String {
    macro_rules! named {
        ($($name:ident)*) => {
            match number {
                $(libc::$name => format!("{} (signal {number})", stringify!($name)),)*
                _ => format!("signal {number}"),
            }
        };
    }
    named!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV
        SIGUSR2 SIGPIPE SIGALRM SIGTERM SIGXCPU SIGXFSZ SIGSYS)
}
