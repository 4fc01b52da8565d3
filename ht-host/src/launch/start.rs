//! Starts the processes of a world.

use std::process::Stdio;
use std::sync::Arc;

use rustix::process::{Pid, Rlimit};

use super::output::{Forwarding, Stream};
use super::world::World;
use super::{Job, Output, Program, output_files, tell};
use crate::error::{Context, Result};
use crate::handshake::{PROGRAM_VARIABLE, RANK_VARIABLE, SIZE_VARIABLE, SOCKET_VARIABLE};
use crate::named::Assignment;
use crate::os::process::prepare_child;

/// Where scripts for other launchers look for the rank, in the job and on its machine.
const OTHERS_RANKS: [&str; 7] = [
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "OMPI_COMM_WORLD_NODE_RANK",
    "PMI_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
];
const OTHERS_SIZES: [&str; 6] = [
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "PMI_SIZE",
    "MPI_LOCALNRANKS",
    "MV2_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_LOCAL_SIZE",
];

/// Gives `world` the ranks of `job`. They get `open_files` as their limit.
pub(super) fn start_ranks(
    job: &Job,
    world: &mut World,
    output: &mut Forwarding,
    open_files: Rlimit,
) -> Result<()> {
    let (size, number) = (job.ranks(), world.id.number);
    let located = job.programs.iter().map(Program::locate);
    let located = located.collect::<Result<Vec<_>>>()?;
    let (cpus, sinks) = (
        job.placement.cpus(),
        output_files::create(&job.output_files)?,
    );
    let programs = job.programs.iter().cloned().map(Arc::new).enumerate();
    let programs = programs.flat_map(|entry| std::iter::repeat_n(entry.clone(), entry.1.ranks));
    for (rank, (index, program)) in programs.enumerate() {
        let mut command = program.command(&located[index]);
        if program.assignment.is_none() {
            // A job that a rank of a mixed job starts is no part of that.
            command.env_remove(Assignment::MARK);
            command.envs(OTHERS_RANKS.map(|name| (name, rank.to_string())));
            command.envs(OTHERS_SIZES.map(|name| (name, size.to_string())));
        }
        command.envs(job.options.variables());
        command.env(SOCKET_VARIABLE, &world.listener.name);
        command.env(RANK_VARIABLE, rank.to_string());
        command.env(SIZE_VARIABLE, size.to_string());
        command.env(PROGRAM_VARIABLE, index.to_string());
        if rank > 0 || number > 0 {
            command.stdin(Stdio::null());
        }
        // One rank has nothing to be kept apart from, and may be a debugger that wants the
        // terminal.
        let [out, err] = sinks.each_ref().map(|sinks| sinks.get(rank).cloned());
        let is_alone = size == 1 && number == 0;
        if !is_alone || job.output != Output::Lines || out.is_some() || err.is_some() {
            let tag = match (&program.assignment, number) {
                (Some((first, _)), _) => first.to_string(),
                (None, 0) => rank.to_string(),
                (None, _) => format!("{number},{rank}"),
            };
            command.stdout(output.open(&tag, Stream::Out, out).context("make a pipe")?);
            command.stderr(output.open(&tag, Stream::Err, err).context("make a pipe")?);
        }
        let its_cpus = job.placement.place(&cpus, rank, size);
        if job.placement.is_reported {
            tell(&match &its_cpus[..] {
                [] => format!("{} is not bound", program.label(rank)),
                cpus => format!("{} is bound to the CPUs {cpus:?}", program.label(rank)),
            });
        }
        prepare_child(&mut command, &its_cpus, open_files);
        let child = command
            .spawn()
            .map_err(|error| program.cannot_start(error))?;
        world.adopt(program, Pid::from_child(&child));
    }
    Ok(())
}
