//! Names the buffer behind a memory fault, for bindings whose callers pass raw pointers.
//!
//! A single copy that meets a bad range falls back to fragments, so the fault always happens in
//! the process that owns the buffer. There, a handler looks the address up among the buffers that
//! were last passed in, leaves a note for the launcher, and hands the signal on.

use std::ffi::{c_int, c_void};
use std::fmt::Write;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, compiler_fence};
use std::{fmt, mem, ptr};

use super::status::StatusLine;

const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

/// Small buffers have a log of their own, which stays in the cache and pushes no large one out.
const SMALL: usize = 4096;
static SMALL_BUFFERS: Log<32> = Log::new();
static LARGE_BUFFERS: Log<1024> = Log::new();
/// Windows are in use long after the call that made them.
static WINDOWS: Log<256> = Log::new();

static IN_USE: InUse = InUse {
    names: AtomicPtr::new(ptr::null_mut()),
    starts: [const { AtomicUsize::new(0) }; _],
    length: AtomicUsize::new(0),
};

static CALL: Name = Name::new();
static INSTALLED: OnceLock<Installed> = OnceLock::new();

struct Installed {
    status: StatusLine,
    previous: [libc::sigaction; 2],
}

/// A `&'static str` in one word, so that racing threads cannot tear it: the length is in the top
/// byte, which no address in a process uses.
struct Name(AtomicU64);

impl Name {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline(always)]
    fn set(&self, text: &'static str) {
        let word = text.as_ptr().expose_provenance() as u64 | (text.len() as u64) << 56;
        self.0.store(word, Relaxed);
    }

    fn get(&self) -> &'static str {
        let word = self.0.load(Relaxed);
        let (start, length) = ((word << 8 >> 8) as usize, (word >> 56) as usize);
        // SAFETY: unless it is empty, this is the start of a static string, and no more than its
        // length.
        let bytes = (length != 0).then(|| unsafe {
            std::slice::from_raw_parts(ptr::with_exposed_provenance(start), length)
        });
        bytes.map_or("?", |bytes| str::from_utf8(bytes).unwrap_or("?"))
    }
}

struct Log<const N: usize> {
    next: AtomicUsize,
    entries: [Entry; N],
}

/// Threads that race may mix two entries. That garbles a message, and nothing else.
struct Entry {
    call: Name,
    argument: Name,
    start: AtomicUsize,
    length: AtomicUsize,
}

/// A call and the names of its buffers, of which it has at most three.
pub struct Names(pub &'static str, pub &'static [&'static str]);

/// The buffers of a call that is done with them when it returns, which need no log.
struct InUse {
    /// Null outside such a call.
    names: AtomicPtr<Names>,
    starts: [AtomicUsize; 3],
    length: AtomicUsize,
}

impl InUse {
    fn find(&self, fault: usize) -> Option<Culprit> {
        // SAFETY: it is null, or came from a static reference.
        let &Names(call, arguments) = unsafe { self.names.load(Relaxed).as_ref() }?;
        let length = self.length.load(Relaxed);
        let mut buffers = arguments.iter().zip(&self.starts);
        buffers.find_map(|(&argument, start)| {
            let start = start.load(Relaxed);
            (fault.wrapping_sub(start) < length).then_some(Culprit {
                call,
                argument,
                start,
                length,
                fault,
            })
        })
    }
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
                call: Name::new(),
                argument: Name::new(),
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
    fn add(&self, call: &Name, argument: &'static str, start: usize, length: usize) {
        let index = self.next.load(Relaxed);
        self.next.store(index.wrapping_add(1), Relaxed);
        let entry = &self.entries[index % N];
        entry.call.0.store(call.0.load(Relaxed), Relaxed);
        entry.argument.set(argument);
        entry.start.store(start, Relaxed);
        entry.length.store(length, Relaxed);
    }

    /// The newest buffer that holds `fault`.
    fn find(&self, fault: usize) -> Option<Culprit> {
        let next = self.next.load(Relaxed);
        let mut newest_first = (1..=N).map(|age| &self.entries[next.wrapping_sub(age) % N]);
        newest_first.find_map(|entry| {
            let (start, length) = (entry.start.load(Relaxed), entry.length.load(Relaxed));
            (fault.wrapping_sub(start) < length).then(|| Culprit {
                call: entry.call.get(),
                argument: entry.argument.get(),
                start,
                length,
                fault,
            })
        })
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (call, argument, start, length) = (self.call, self.argument, self.start, self.length);
        let byte = self.fault - start;
        write!(
            f,
            "bad buffer: {argument} of {call} ({length} bytes at {start:#x}) cannot be accessed at byte {byte}"
        )
    }
}

/// Names the call to which the next buffers are passed.
#[inline(always)]
pub fn note_call(call: &'static str) {
    CALL.set(call);
}

/// Remembers that `argument` spans `length` bytes from `start`.
#[inline(always)]
pub fn note_buffer(argument: &'static str, start: usize, length: usize) {
    if length < SMALL {
        SMALL_BUFFERS.add(&CALL, argument, start, length);
    } else {
        LARGE_BUFFERS.add(&CALL, argument, start, length);
    }
}

/// Like [`note_buffer`] but cheaper, for equally long buffers that are in use only until the
/// result is dropped. The call need not be in the status line: a fault puts it there.
#[inline(always)]
#[must_use]
pub fn touching<const N: usize>(
    names: &'static Names,
    starts: [*const u8; N],
    length: usize,
) -> impl Sized {
    struct Touching;
    impl Drop for Touching {
        #[inline(always)]
        fn drop(&mut self) {
            compiler_fence(SeqCst);
            IN_USE.names.store(ptr::null_mut(), Relaxed);
        }
    }
    for (place, start) in IN_USE.starts.iter().zip(starts) {
        place.store(start.addr(), Relaxed);
    }
    IN_USE.length.store(length, Relaxed);
    (IN_USE.names).store(ptr::from_ref(names).cast_mut(), Relaxed);
    // The handler must find them, if it runs.
    compiler_fence(SeqCst);
    Touching
}

/// Like [`note_buffer`], for memory that a window exposes.
pub fn note_window(argument: &'static str, start: usize, length: usize) {
    WINDOWS.add(&CALL, argument, start, length);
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
    type WithInfo = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let Some(installed) = INSTALLED.get() else {
        return;
    };
    // SAFETY: the kernel passes a valid `info`, which has an address if the kernel raised the
    // signal.
    let address = unsafe {
        info.as_ref()
            .filter(|info| info.si_code > 0)
            .map(|info| info.si_addr().addr())
    };
    if let Some(address) = address {
        explain(&installed.status, signal as u8, address);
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
                mem::transmute::<usize, WithInfo>(handler)(signal, info, context);
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

fn explain(status: &StatusLine, signal: u8, address: usize) {
    let in_use = IN_USE.find(address);
    if let Some(culprit) = &in_use {
        status.enter(culprit.call);
    }
    let logged = || (SMALL_BUFFERS.find(address)).or_else(|| LARGE_BUFFERS.find(address));
    // Otherwise the program has touched the memory itself.
    let in_call = status.is_in_call();
    let serving = crate::os::process::thread_name().starts_with(b"ht-");
    let passed = in_use.or_else(logged).filter(|_| in_call && !serving);
    match passed.or_else(|| WINDOWS.find(address).filter(|_| in_call || serving)) {
        None => status.note(
            signal,
            format_args!("the address {address:#x} cannot be accessed"),
        ),
        Some(culprit) if status.is_read => status.note(signal, culprit),
        Some(culprit) => {
            let mut line = heapless::String::<256>::new();
            writeln!(line, "HT: {culprit}").ok();
            rustix::io::write(rustix::stdio::stderr(), line.as_bytes()).ok();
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
        let add = |call, start, length| {
            let name = Name::new();
            name.set(call);
            log.add(&name, "buf", start, length);
        };
        add("A", 100, 50);
        add("B", 120, 10);
        let found = |address| log.find(address).map(|culprit| culprit.call);
        assert_eq!(
            [99, 100, 125, 149, 150].map(found),
            [None, Some("A"), Some("B"), Some("A"), None]
        );
        add("C", 0, 0);
        assert_eq!(found(100), None);
    }
}
