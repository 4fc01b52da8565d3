//! Starting processes (MPI 5.0, section 11.8).

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::vec::Vec;

use ht_host::internal::is_this_machine;
use ht_host::internal::launch::Program;

use super::{about, hand_out_link, optional};
use crate::arguments::{FromC, Span};
use crate::prelude::*;

/// One command's part of a spawn.
///
/// # Safety
/// `argv` is null, or a list of strings that ends with a null pointer.
unsafe fn program(
    command: Text,
    argv: *const *const u8,
    maxprocs: i32,
    info: MPI_Info,
) -> Result<Program> {
    let ranks = (usize::try_from(maxprocs).ok().filter(|&ranks| ranks > 0))
        .ok_or(Error::argument(ErrorClass::Arg, "maxprocs", maxprocs))?;
    // SAFETY: the null pointer ends it, before that length.
    let arguments = unsafe { Strings::from_c(Span::new(argv, i32::MAX, "argv")?, "argv") }?;
    let mut program = Program::new(OsStr::from_bytes(command.read()?), ranks);
    program = program.args(arguments.map(OsStr::from_bytes));
    let info = optional(info)?;
    let value_of = |key| info.and_then(|info| info.get(key, <[u8]>::to_vec));
    if let Some(host) = value_of("host")
        && !str::from_utf8(&host).is_ok_and(|host| is_this_machine(host.trim()))
    {
        return Err(about(
            ErrorClass::Spawn,
            &host,
            "the host {} is not this machine",
        ));
    }
    if let Some(directory) = value_of("wdir") {
        program = program.current_dir(OsStr::from_bytes(&directory));
    }
    if let Some(directories) = value_of("path") {
        program = program.searched_in(OsStr::from_bytes(&directories));
    }
    for line in value_of("env")
        .unwrap_or_default()
        .split(|&byte| byte == b'\n')
    {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let mut parts = line.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        program = match (parts.next(), parts.next()) {
            _ if line.trim_ascii().is_empty() => program,
            (Some(name), Some(value)) if !name.is_empty() => program.env(name, value),
            _ => {
                return Err(about(
                    ErrorClass::InfoValue,
                    line,
                    "env has {}, not NAME=VALUE",
                ));
            }
        };
    }
    Ok(program)
}

/// # Safety
/// `errcodes` is null, or has room for a code for each rank that the root asks for.
unsafe fn spawn(
    programs: impl FnOnce() -> Result<Vec<Program>>,
    side: (MPI_Comm, i32),
    intercomm: Out<MPI_Comm>,
    errcodes: *mut i32,
) -> Result<()> {
    let mut asked = 0;
    let spawned = hand_out_link(side, intercomm, |side| {
        ops::spawn(engine(), side, programs, &mut asked)
    });
    let code = spawned.map_or_else(|error| error.class().code(), |()| MPI_SUCCESS);
    if !errcodes.is_null() {
        // SAFETY: the root has asked for so many.
        unsafe { core::slice::from_raw_parts_mut(errcodes, asked as usize) }.fill(code);
    }
    spawned
}

pub unsafe fn MPI_Comm_spawn(
    command: Text,
    argv: *const *const u8,
    maxprocs: i32,
    info: MPI_Info,
    root: i32,
    comm: MPI_Comm,
    intercomm: Out<MPI_Comm>,
    array_of_errcodes: *mut i32,
) -> Result<()> {
    // SAFETY: the arguments are as the standard describes them, at the root and for the codes.
    unsafe {
        let programs = || Ok([program(command, argv, maxprocs, info)?].into());
        spawn(programs, (comm, root), intercomm, array_of_errcodes)
    }
}

pub unsafe fn MPI_Comm_spawn_multiple(
    count: i32,
    array_of_commands: *const *const u8,
    array_of_argv: *const *const *const u8,
    array_of_maxprocs: Array<i32>,
    array_of_info: Array<MPI_Info>,
    root: i32,
    comm: MPI_Comm,
    intercomm: Out<MPI_Comm>,
    array_of_errcodes: *mut i32,
) -> Result<()> {
    // SAFETY: at the root each array has `count` entries, but for `MPI_ARGVS_NULL`.
    let programs = || unsafe {
        let count = (usize::try_from(count).ok().filter(|&count| count > 0))
            .ok_or(Error::argument(ErrorClass::Arg, "count", count))?;
        let commands = Array::from_c(array_of_commands, "array_of_commands")?.take(count)?;
        let (maxprocs, infos) = (array_of_maxprocs.take(count)?, array_of_info.take(count)?);
        let nth = |index: usize| {
            let argv = match array_of_argv.is_null() {
                true => core::ptr::null(),
                false => *array_of_argv.add(index),
            };
            let command = Text::from_c(commands[index], "array_of_commands")?;
            program(command, argv, maxprocs[index], infos[index])
        };
        (0..count).map(nth).collect()
    };
    // SAFETY: the program has room for the codes, or ignores them.
    unsafe { spawn(programs, (comm, root), intercomm, array_of_errcodes) }
}
