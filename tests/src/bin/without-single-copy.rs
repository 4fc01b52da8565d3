//! `without-single-copy PROGRAM [ARGS]` runs a program that may not touch other processes' memory.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    let Some(program) = args.next() else {
        eprintln!("usage: without-single-copy PROGRAM [ARGS]");
        return ExitCode::from(2);
    };
    let error = ht_tests::deny_single_copy(Command::new(&program).args(args)).exec();
    eprintln!(
        "without-single-copy: cannot start {}: {error}",
        program.display()
    );
    ExitCode::from(127)
}
