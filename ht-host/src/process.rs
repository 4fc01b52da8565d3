//! What being a rank does to the whole process.

use std::io::{self, Write};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::sync::atomic::AtomicU8;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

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
    let pipe = rustix::io::fcntl_dupfd_cloexec(pipe, 3)?;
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
    if poll(
        &mut [PollFd::new(&pipe, PollFlags::IN)],
        Some(&Timespec::default()),
    ) == Ok(1)
    {
        return Err(io::Error::other("the launcher has died"));
    }
    // It stays open for the life of the process.
    let _ = pipe.into_raw_fd();
    Ok(())
}

/// C buffers what it prints to a pipe, and would lose it when the job is ended.
pub(crate) fn print_whole_lines() {
    let kind = rustix::fs::fstat(io::stdout())
        .map(|file| rustix::fs::FileType::from_raw_mode(file.st_mode));
    if kind == Ok(rustix::fs::FileType::Fifo) {
        // Given no buffer, glibc would change the mode of a stream in use only at its next overflow.
        static BUFFER: [AtomicU8; 8192] = [const { AtomicU8::new(0) }; 8192];
        // SAFETY: `stdout` is always a valid stream, and nothing else uses the buffer.
        unsafe {
            libc::fflush(stdout);
            libc::setvbuf(
                stdout,
                BUFFER.as_ptr().cast_mut().cast(),
                libc::_IOLBF,
                BUFFER.len(),
            );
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

/// Only the low byte of a code survives, and a failure must not turn into 0.
pub(crate) fn exit_status(code: i32) -> u8 {
    if code != 0 && code as u8 == 0 {
        1
    } else {
        code as u8
    }
}
