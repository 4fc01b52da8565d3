//! Starting, scheduling and ending processes.

use std::io::{self, Write};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::AtomicU8;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use rustix::thread::CpuSet;

/// What a Rust program exits with after a panic.
pub(crate) const PANIC_STATUS: i32 = 101;

/// The same on every architecture that Rust runs Linux on; the libc crate lacks it.
const F_SETSIG: libc::c_int = 10;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

pub(crate) fn is_under_valgrind() -> bool {
    std::env::var_os("LD_PRELOAD")
        .is_some_and(|libraries| libraries.to_string_lossy().contains("vgpreload"))
}

/// Has the kernel kill this process when the other end of the pipe is closed. Unlike the
/// parent-death signal this works below a wrapper, and it takes no thread.
pub(crate) fn die_with(pipe: OwnedFd) -> io::Result<()> {
    let fd = pipe.as_raw_fd();
    // SAFETY: these commands take an integer. Where a sandbox lacks them, the launcher's own
    // measures remain.
    unsafe {
        if libc::fcntl(fd, F_SETSIG, libc::SIGKILL) == 0
            && libc::fcntl(fd, libc::F_SETOWN, libc::getpid()) == 0
        {
            libc::fcntl(fd, libc::F_SETFL, libc::O_ASYNC);
        }
    }
    let mut events = [PollFd::new(&pipe, PollFlags::IN)];
    if poll(&mut events, Some(&Timespec::default())) == Ok(1) {
        return Err(io::Error::other("the launcher has died"));
    }
    // It stays open for the life of the process.
    let _ = pipe.into_raw_fd();
    Ok(())
}

/// C buffers what it prints to a pipe, and would lose it when the job is ended.
pub(crate) fn print_whole_lines() {
    if fstat(io::stdout()).is_ok_and(|file| FileType::from_raw_mode(file.st_mode).is_fifo()) {
        // Given no buffer, glibc would change the mode of a stream in use only at its next
        // overflow.
        static BUFFER: [AtomicU8; 8192] = [const { AtomicU8::new(0) }; 8192];
        let buffer = BUFFER.as_ptr().cast_mut().cast();
        // SAFETY: `stdout` is always a valid stream, and nothing else uses the buffer.
        unsafe {
            libc::fflush(stdout);
            libc::setvbuf(stdout, buffer, libc::_IOLBF, BUFFER.len());
        }
    }
}

/// Exits without running destructors or exit handlers, which might wait for other ranks.
pub(crate) fn exit_at_once(code: i32) -> ! {
    io::stdout().flush().ok();
    // SAFETY: a null stream stands for all of them.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(exit_status(code).into())
    }
}

/// The same from a thread of HT's own. The program's threads may hold the streams' locks for good.
pub(crate) fn exit_beside_other_threads(status: u8) -> ! {
    const FLUSH_TIME: Duration = Duration::from_millis(100);
    if (std::thread::Builder::new().spawn(move || exit_at_once(status.into()))).is_ok() {
        std::thread::sleep(FLUSH_TIME);
    }
    // SAFETY: it takes a number, and does not return.
    unsafe { libc::_exit(status.into()) }
}

/// Has `exit` call `function`, after those that were given before, but not in a forked child.
pub fn at_exit(function: fn()) {
    static PROCESS: OnceLock<Pid> = OnceLock::new();
    static FUNCTIONS: Mutex<Vec<fn()>> = Mutex::new(Vec::new());
    extern "C" fn run() {
        if PROCESS.get() == Some(&process::getpid()) {
            let functions = FUNCTIONS.lock().map(|functions| functions.clone());
            functions
                .into_iter()
                .flatten()
                .for_each(|function| function());
        }
    }
    if PROCESS.set(process::getpid()).is_ok() {
        // SAFETY: the C library calls it at most once, and before HT is unloaded.
        unsafe { libc::atexit(run) };
    }
    let mut functions = FUNCTIONS.lock().unwrap_or_else(PoisonError::into_inner);
    if !functions
        .iter()
        .any(|&it| std::ptr::fn_addr_eq(it, function))
    {
        functions.push(function);
    }
}

/// Only the low byte of a code survives, and a failure must not turn into 0.
pub(crate) fn exit_status(code: i32) -> u8 {
    match code as u8 {
        0 if code != 0 => 1,
        low => low,
    }
}

/// Forks a process that has one thread. The parent gets the child's id, and the child `None`.
pub(crate) fn fork() -> io::Result<Option<Pid>> {
    if super::procfs::threads(process::getpid()).len() > 1 {
        return Err(io::Error::other("the process has several threads"));
    }
    // SAFETY: with one thread, the child is a complete copy of the process.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()),
        child => Ok(Pid::from_raw(child)),
    }
}

/// Makes the command's process die with this thread, and gives it its CPUs and the user's limit
/// on open files.
pub(crate) fn prepare_child(command: &mut Command, cpus: &[usize], open_files: Rlimit) {
    let launcher = process::getpid();
    let mut mask = CpuSet::new();
    cpus.iter().for_each(|&cpu| mask.set(cpu));
    let bound = !cpus.is_empty();
    let in_child = move || {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if process::getppid() != Some(launcher) {
            return Err(rustix::io::Errno::SRCH.into());
        }
        if bound {
            // A sandbox may forbid it. That costs speed only.
            rustix::thread::sched_setaffinity(None, &mask).ok();
        }
        process::setrlimit(Resource::Nofile, open_files).ok();
        super::signals::unblock_all();
        Ok(())
    };
    // SAFETY: the closure makes system calls only. It neither allocates nor locks.
    unsafe { command.pre_exec(in_child) };
}

/// From Linux 6.12, a thread with shorter time slices than the one that is running takes over as
/// soon as it wakes. Older kernels ignore the request, and favour a thread that has slept.
pub(crate) fn ask_for_short_slices() {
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

/// Padded with zeroes. It does not allocate, so a signal handler may call it.
pub(crate) fn thread_name() -> [u8; 16] {
    let mut name = [0; 16];
    // SAFETY: a thread's name has at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}
