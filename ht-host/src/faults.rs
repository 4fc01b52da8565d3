//! Names the buffer behind a memory fault, for bindings whose callers pass raw pointers.
//!
//! A single copy that meets a bad range falls back to fragments, so the fault always happens in
//! the process that owns the buffer. There, a handler looks the address up among the buffers that
//! were last passed in, leaves a note for the launcher, and hands the signal on.

use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};
use std::{fmt, mem, ptr};

use crate::StatusLine;

const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

/// Small buffers have a log of their own, which stays in the cache and pushes no large one out.
const SMALL: usize = 4096;
static SMALL_BUFFERS: Log<32> = Log::new();
static LARGE_BUFFERS: Log<1024> = Log::new();
/// Windows are in use long after the call that made them.
static WINDOWS: Log<256> = Log::new();

static INSTALLED: OnceLock<Installed> = OnceLock::new();

struct Installed {
    status: StatusLine,
    previous: [libc::sigaction; 2],
}

type Name = &'static &'static str;

struct Log<const N: usize> {
    next: AtomicUsize,
    entries: [Entry; N],
}

/// Threads that race may mix two entries. That garbles a message, and nothing else.
struct Entry {
    call: AtomicPtr<&'static str>,
    argument: AtomicPtr<&'static str>,
    start: AtomicUsize,
    length: AtomicUsize,
}

#[derive(Debug, PartialEq, Eq)]
struct Culprit {
    call: &'static str,
    argument: &'static str,
    start: usize,
    length: usize,
    fault: usize,
}

impl<const N: usize> Log<N> {
    const fn new() -> Self {
        let entries = [const {
            Entry {
                call: AtomicPtr::new(ptr::null_mut()),
                argument: AtomicPtr::new(ptr::null_mut()),
                start: AtomicUsize::new(0),
                length: AtomicUsize::new(0),
            }
        }; N];
        Self {
            next: AtomicUsize::new(0),
            entries,
        }
    }

    #[inline(always)]
    fn add(&self, call: Name, argument: Name, start: usize, length: usize) {
        let index = self.next.load(Relaxed);
        self.next.store(index.wrapping_add(1), Relaxed);
        let entry = &self.entries[index % N];
        entry.call.store(ptr::from_ref(call).cast_mut(), Relaxed);
        entry
            .argument
            .store(ptr::from_ref(argument).cast_mut(), Relaxed);
        entry.start.store(start, Relaxed);
        entry.length.store(length, Relaxed);
    }

    /// The newest buffer that holds `fault`.
    fn find(&self, fault: usize) -> Option<Culprit> {
        let next = self.next.load(Relaxed);
        (1..=N)
            .map(|age| &self.entries[next.wrapping_sub(age) % N])
            .find_map(|entry| {
                let (start, length) = (entry.start.load(Relaxed), entry.length.load(Relaxed));
                // SAFETY: each pointer is null or was made from a `Name`.
                let name = |pointer: &AtomicPtr<&'static str>| unsafe {
                    pointer.load(Relaxed).as_ref().copied()
                };
                let holds = fault.wrapping_sub(start) < length;
                holds.then(|| {
                    Some(Culprit {
                        call: name(&entry.call)?,
                        argument: name(&entry.argument)?,
                        start,
                        length,
                        fault,
                    })
                })?
            })
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            call,
            argument,
            start,
            length,
            fault,
        } = self;
        write!(
            f,
            "bad buffer: {argument} of {call} ({length} bytes at {start:#x}) cannot be accessed at byte {}",
            fault - start
        )
    }
}

/// Remembers that `argument` of `call` spans `length` bytes from `start`.
#[inline(always)]
pub fn note_buffer(call: Name, argument: Name, start: usize, length: usize) {
    if length < SMALL {
        SMALL_BUFFERS.add(call, argument, start, length);
    } else {
        LARGE_BUFFERS.add(call, argument, start, length);
    }
}

/// Like [`note_buffer`], for memory that a window exposes.
pub fn note_window(call: Name, argument: Name, start: usize, length: usize) {
    WINDOWS.add(call, argument, start, length);
}

/// Handles `SIGSEGV` and `SIGBUS` from now on, ahead of the handlers that the program has.
pub fn catch(status: StatusLine) {
    // SAFETY: an action is plain data, and `on_fault` has the signature that SA_SIGINFO asks for.
    unsafe {
        let mut previous: [libc::sigaction; 2] = mem::zeroed();
        for (signal, action) in SIGNALS.into_iter().zip(&mut previous) {
            libc::sigaction(signal, ptr::null(), action);
        }
        if INSTALLED.set(Installed { status, previous }).is_err() {
            return;
        }
        for (signal, mut action) in SIGNALS.into_iter().zip(previous) {
            // The other flags and the mask stay, so that the old handler runs as it expects to.
            action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
            action.sa_sigaction = on_fault as *const () as usize;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

/// The stack above it may have been overwritten, so it uses nothing there, such as the environment.
extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(installed) = INSTALLED.get() else {
        return;
    };
    // SAFETY: the kernel passes a valid `info`, which has an address if the kernel raised the signal.
    let address = unsafe {
        info.as_ref()
            .filter(|info| info.si_code > 0)
            .map(|info| info.si_addr().addr())
    };
    if let Some(address) = address {
        explain(installed, signal, address);
    }
    let previous = &installed.previous[usize::from(signal != SIGNALS[0])];
    // SAFETY: a handler has the signature that its flags say.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                // On return the instruction faults again, and the core dump shows the real place.
                libc::sigaction(signal, previous, ptr::null_mut());
                if address.is_none() {
                    libc::raise(signal);
                }
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(
                    handler,
                )(signal, info, context);
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

fn explain(installed: &Installed, signal: c_int, address: usize) {
    let lent = || {
        SMALL_BUFFERS
            .find(address)
            .or_else(|| LARGE_BUFFERS.find(address))
    };
    // Outside a call, the program has touched the memory itself, unless a peer's access was served.
    let in_call = installed.status.is_in_call();
    let culprit = in_call
        .then(lent)
        .flatten()
        .or_else(|| WINDOWS.find(address));
    match culprit {
        None => installed.status.note(
            signal as u8,
            format_args!("the address {address:#x} cannot be accessed"),
        ),
        Some(culprit) if installed.status.is_read => installed.status.note(signal as u8, culprit),
        Some(culprit) => {
            let mut line = std::io::Cursor::new([0; 256]);
            writeln!(line, "HT: {culprit}").ok();
            // SAFETY: the array holds that many bytes.
            unsafe {
                libc::write(
                    libc::STDERR_FILENO,
                    line.get_ref().as_ptr().cast(),
                    line.position() as usize,
                )
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_buffer_that_holds_the_address_is_found() {
        let log = Log::<2>::new();
        assert_eq!(log.find(0), None);
        log.add(&"A", &"a", 100, 50);
        log.add(&"B", &"b", 120, 10);
        let found = |address| log.find(address).map(|culprit| culprit.call);
        assert_eq!(
            [99, 100, 125, 149, 150].map(found),
            [None, Some("A"), Some("B"), Some("A"), None]
        );
        log.add(&"C", &"c", 0, 0);
        assert_eq!(found(100), None);
    }
}
