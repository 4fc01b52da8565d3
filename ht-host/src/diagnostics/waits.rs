//! What a thread waits for, as `/proc` shows it, and what a signal could do about that.

use std::ops::Range;

use rustix::process::Pid;

use crate::os::procfs;

/// `futex`, and on 32-bit processors `futex_time64`, which the libc crate lacks.
const FUTEX_CALLS: &[libc::c_long] = &[
    libc::SYS_futex,
    #[cfg(target_pointer_width = "32")]
    422,
];

/// A wait with no deadline that no other process can end, except by a ring or a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    /// In MPI, which a signal handler may not call.
    Doorbell,
    /// For the end of another thread.
    Join,
    /// On a semaphore, a lock or the like, which a signal handler could post or interrupt.
    Private,
}

/// What is needed to tell the waits of one process apart.
pub(super) struct Addresses<'a> {
    /// Whether an address is that of a doorbell.
    pub is_doorbell: &'a dyn Fn(u64) -> bool,
    /// The text of its `maps`.
    pub maps: &'a dyn Fn() -> Option<String>,
    pub threads: &'a [Pid],
}

impl Wait {
    /// `call` is the text of a thread's `syscall`.
    pub fn of(call: &str, process: &Addresses<'_>) -> Option<Self> {
        let mut words = call.split_whitespace();
        if !FUTEX_CALLS.contains(&words.next()?.parse().ok()?) {
            return None;
        }
        let arguments: Vec<u64> = words
            .map_while(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok())
            .collect();
        let [address, operation, expected, 0, ..] = arguments[..] else {
            return None;
        };
        let operation = operation as i32;
        let command = operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
        // `pthread_join` waits on a shared futex that holds the other thread's id.
        let is_awaited = |thread: &Pid| thread.as_raw_pid() as u64 == expected;
        if !matches!(command, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET) {
            None
        } else if operation & libc::FUTEX_PRIVATE_FLAG != 0 {
            Some(Self::Private)
        } else if (process.is_doorbell)(address) {
            Some(Self::Doorbell)
        } else if !private_ranges(&(process.maps)()?).any(|range| range.contains(&address)) {
            None
        } else if process.threads.iter().any(is_awaited) {
            Some(Self::Join)
        } else {
            Some(Self::Private)
        }
    }
}

fn private_ranges(maps: &str) -> impl Iterator<Item = Range<u64>> {
    maps.lines().filter_map(|line| {
        let mut words = line.split(' ');
        let (start, end) = words.next()?.split_once('-')?;
        let [start, end] = [start, end].map(|word| u64::from_str_radix(word, 16).ok());
        words.next()?.ends_with('p').then_some(start?..end?)
    })
}

/// A set of signals, as `/proc` writes it: bit 0 is signal 1.
pub(super) type SignalSet = u128;

const fn set_of(signals: &[libc::c_int]) -> SignalSet {
    match signals {
        [] => 0,
        [first, rest @ ..] => 1 << (*first - 1) | set_of(rest),
    }
}

/// Only a thread that runs brings these on. The last two are the C library's own.
const FROM_RUNNING: SignalSet = set_of(&[
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGABRT,
    libc::SIGSYS,
    libc::SIGPIPE,
    libc::SIGXCPU,
    libc::SIGXFSZ,
    32,
    33,
]);

/// The keys that end a job. Python catches the one and gfortran the other, in every program.
pub(super) const KEYBOARD: SignalSet = set_of(&[libc::SIGINT, libc::SIGQUIT]);

/// The signals on which a sleeping thread with this `status` would run a handler.
pub(super) fn handled_signals(status: &str) -> Option<SignalSet> {
    let set = |name| SignalSet::from_str_radix(procfs::field(status, name)?, 16).ok();
    Some(set("SigCgt")? & !set("SigBlk")? & !FROM_RUNNING)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_waits_that_no_other_process_can_end_count() {
        let process = Addresses {
            is_doorbell: &|address| address == 0x1040,
            maps: &|| Some("1000-2000 rw-s 0 00:01 7 /memfd\n9000-a000 rw-p 0 00:00 0\n".into()),
            threads: &[Pid::from_raw(0x4d2).unwrap()],
        };
        for (arguments, wait, what) in [
            ("0x1040 0x0 0x3 0x0", Some(Wait::Doorbell), "the doorbell"),
            ("0x9000 0x189 0x0 0x0", Some(Wait::Private), "a condition"),
            (
                "0x9000 0x109 0x0 0x0",
                Some(Wait::Private),
                "not shared yet",
            ),
            ("0x9000 0x109 0x4d2 0x0", Some(Wait::Join), "pthread_join"),
            ("0x9000 0x189 0x0 0x7ffc0000", None, "a timed wait"),
            ("0x1800 0x109 0x0 0x0", None, "a semaphore in a window"),
            ("0x1800 0x0 0x4d2 0x0", None, "a shared word with an id"),
        ] {
            let call = format!("{} {arguments} 0x0 0x0", libc::SYS_futex);
            assert_eq!(Wait::of(&call, &process), wait, "{what}");
        }
        assert_eq!(Wait::of("running", &process), None);
    }

    #[test]
    fn handlers_of_faults_and_of_blocked_signals_do_not_count() {
        let caught = set_of(&[libc::SIGSEGV, libc::SIGALRM, libc::SIGUSR1, 33, 40]);
        let blocked = set_of(&[libc::SIGUSR1]);
        let status = format!("SigBlk:\t{blocked:016x}\nSigCgt:\t{caught:016x}\n");
        assert_eq!(handled_signals(&status), Some(set_of(&[libc::SIGALRM, 40])));
    }
}
