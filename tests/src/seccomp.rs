//! Denies single copy, as a container's default seccomp profile may.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

/// Makes `process_vm_readv` and `process_vm_writev` fail with `EPERM` in the command and in all
/// that it starts.
pub fn deny_single_copy(command: &mut Command) -> &mut Command {
    let calls = [libc::SYS_process_vm_readv, libc::SYS_process_vm_writev];
    let filter = SeccompFilter::new(
        calls.into_iter().map(|call| (call, Vec::new())).collect(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH
            .try_into()
            .expect("an architecture with seccomp"),
    );
    let program: BpfProgram = filter.and_then(TryInto::try_into).expect("a valid filter");
    let install =
        move || seccompiler::apply_filter(&program).map_err(|_| io::Error::last_os_error());
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(install) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_refuses_both_calls() {
        for call in [libc::SYS_process_vm_readv, libc::SYS_process_vm_writev] {
            let mut command = Command::new("true");
            let attempt = move || {
                // SAFETY: no buffers are named. With these flags the call itself gives EINVAL.
                unsafe { libc::syscall(call, 0, 0usize, 0usize, 0usize, 0usize, 1usize) };
                Err(io::Error::last_os_error())
            };
            // SAFETY: the closure makes one system call.
            unsafe { deny_single_copy(&mut command).pre_exec(attempt) };
            assert_eq!(
                command.status().unwrap_err().raw_os_error(),
                Some(libc::EPERM)
            );
        }
    }
}
