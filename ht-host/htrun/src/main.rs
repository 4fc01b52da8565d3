//! The launcher of HT jobs, also installed as `mpiexec` and `mpirun`.

#![forbid(unsafe_code)]

mod arguments;
mod hand_over;
mod info;
mod job_file;
mod journal;
mod loader;
mod text_file;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use ht_host::internal::launch::{Binding, Job, Output};
use ht_host::{Error, Options};

use arguments::Part;

/// For a mistake in the command line or the settings, as clap has it.
const USAGE: u8 = 2;

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let parts = arguments::parse(&words).unwrap_or_else(|error| error.exit());
    ExitCode::from(run(&parts).unwrap_or_else(|error| {
        eprintln!("htrun: {error}");
        match error.downcast_ref() {
            // As shells have it.
            Some(Error::Start { source, .. }) if source.kind() == ErrorKind::NotFound => 127,
            Some(Error::Start { .. }) => 126,
            Some(Error::System { .. }) => 1,
            _ => USAGE,
        }
    }))
}

fn run(parts: &[Part]) -> Result<u8, Box<dyn std::error::Error>> {
    let mut options = Options::default();
    for assignment in parts.iter().flat_map(|part| &part.set) {
        let (name, value) = assignment
            .split_once('=')
            .ok_or_else(|| format!("--set takes NAME=VALUE, not {assignment:?}"))?;
        options.set(name, value)?;
    }
    let skipped = parts.iter().flat_map(|part| part.check_skip.clone());
    let skipped = skipped.collect::<Vec<_>>().join(",");
    if !skipped.is_empty() {
        options.set("check_skip", &skipped)?.set("check", "on")?;
    }
    if parts.iter().any(|part| part.check_go_on) {
        options.set("check_go_on", "on")?.set("check", "on")?;
    }
    if parts.iter().any(|part| part.check) {
        options.set("check", "on")?;
    }
    let mca = parts.iter().flat_map(|part| part.mca.iter().step_by(2));
    let names: Vec<_> = mca.map(|name| name.escape_debug().to_string()).collect();
    if !names.is_empty() {
        eprintln!(
            "htrun: --mca has no effect ({}); `htrun --info` lists HT's settings",
            names.join(", ")
        );
    }
    let plan = match parts.iter().find_map(|part| part.job.as_deref()) {
        Some(_) if parts.len() > 1 => {
            return Err("with --job, the file names all the programs".into());
        }
        Some(path) => Some(job_file::read(path, &options.clone().over_env()?)?),
        None => None,
    };
    if parts.iter().any(|part| part.info) {
        if let Some(plan) = plan {
            std::io::stdout().write_all(plan.describe().as_bytes()).ok();
            return Ok(0);
        }
        info::print(
            &options.over_env()?,
            arguments::ranks(parts)?
                .into_iter()
                .fold(0, usize::saturating_add),
        )?;
        return Ok(0);
    }

    let mut job = Job {
        options,
        ..Job::default()
    };
    let has_nodes = plan.is_some();
    let _claims;
    if let Some(plan) = plan {
        (job.programs, _claims) = plan.prepare()?;
        // An emulator has a thread for each of its cores, so equal shares would not be fair.
        job.placement = arguments::placement(parts, Binding::None);
    } else {
        job.programs = arguments::programs(parts)?;
        job.placement = arguments::placement(parts, Binding::Share);
    }
    job.programs = loader::with_libraries(job.programs);
    // Limits the number of ranks before a path is made for each.
    job.check_settings()?;
    job.output_files = arguments::output_files(parts, job.ranks())?;
    if arguments::is_tagged(parts) {
        job.output = Output::Tagged;
    }
    for part in parts {
        if let Some(timeout) = part.timeout.filter(|timeout| !timeout.is_zero()) {
            job.timeout = Some(timeout);
        }
    }
    if !has_nodes {
        hand_over::unless_local(parts, &job)?;
    }
    let trace = parts.iter().rev().find_map(|part| part.trace.as_deref());
    let stats = parts.iter().any(|part| part.stats);
    if trace.is_none() && !stats {
        return Ok(job.run_as_htrun()?);
    }
    let reports = journal::Reports::prepare(job.ranks(), trace, stats)?;
    job.journal = Some(reports.journal.clone());
    let status = job.run_as_htrun()?;
    Ok(reports.write().map_or_else(
        |error| {
            eprintln!("htrun: {error}");
            status.max(1)
        },
        |()| status,
    ))
}
