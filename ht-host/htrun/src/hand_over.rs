//! A job on several machines, which the cluster's own launcher starts in this process's place.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use ht_host::internal::is_this_machine;
use ht_host::internal::launch::{Job, Output};

use crate::arguments::{self, Machines, Part};

type Failure = Box<dyn std::error::Error>;

/// Whether this is a script in an allocation of Slurm's with several machines, and no task of a step.
fn is_in_allocation() -> bool {
    let machines = env::var("SLURM_JOB_NUM_NODES")
        .ok()
        .and_then(|it| it.parse::<u32>().ok());
    machines > Some(1) && env::var_os("SLURM_STEP_NUM_TASKS").is_none()
}

/// Returns only if all of the job is for this machine, or with an error.
pub fn unless_local(parts: &[Part], job: &Job) -> Result<(), Failure> {
    let machines = arguments::machines(parts)?;
    let is_local = match &machines {
        Machines::Named(runs) => runs.iter().all(|(name, _)| is_this_machine(name)),
        Machines::Unnamed { is_counted, .. } => {
            !is_in_allocation() || *is_counted && job.ranks() == 1
        }
    };
    if is_local {
        return Ok(());
    }
    check_options(parts, job)?;
    let (script, is_tagged) = (script(job)?, matches!(job.output, Output::Tagged));
    let launchers = match &machines {
        Machines::Named(runs) if !is_in_allocation() => {
            let way = parts.iter().find_map(|part| part.launcher.as_deref());
            vec![hydra(runs, way, is_tagged), prterun(runs, is_tagged)]
        }
        _ => vec![srun(&machines, job.ranks(), is_tagged)],
    };
    for mut launcher in launchers {
        if let Some(timeout) = job.timeout {
            // Hydra and PRRTE read the first, in seconds, and srun the second, in minutes.
            let seconds = timeout.as_secs_f64().ceil() as u64;
            launcher.env("MPIEXEC_TIMEOUT", seconds.to_string());
            launcher.env("SLURM_TIMELIMIT", seconds.div_ceil(60).to_string());
        }
        let error = launcher.args(["/bin/sh", "-c"]).arg(&script).exec();
        if error.kind() != ErrorKind::NotFound {
            return Err(
                format!("cannot start {}: {error}", launcher.get_program().display()).into(),
            );
        }
    }
    Err(match is_in_allocation() {
        true => "Slurm has allocated several machines, but srun is not in PATH; add it, or give `-H localhost`",
        false => "ranks on other machines need mpiexec.hydra or prterun in PATH; install one \
                  (`apt-get install mpich`, `dnf install prrte`), or run inside an allocation of Slurm's",
    }
    .into())
}

fn check_options(parts: &[Part], job: &Job) -> Result<(), Failure> {
    let is_checked = |part: &Part| part.check || part.check_go_on || !part.check_skip.is_empty();
    let needs_one_machine = [
        ("--check", parts.iter().any(is_checked)),
        ("--trace", parts.iter().any(|part| part.trace.is_some())),
        ("--stats", parts.iter().any(|part| part.stats)),
        (
            "output to files",
            job.output_files.iter().any(Option::is_some),
        ),
    ];
    if let Some((option, _)) = needs_one_machine.iter().find(|(_, is_given)| *is_given) {
        return Err(format!("{option} needs a job on one machine; give `-H localhost`").into());
    }
    if arguments::has_placement(parts) {
        eprintln!(
            "htrun: --bind-to and --map-by have no effect on several machines; to place the ranks, \
             start the program with srun, mpiexec.hydra or prterun itself"
        );
    }
    Ok(())
}

/// What every rank runs: it becomes the program that its rank has. So all launchers get one command.
fn script(job: &Job) -> Result<OsString, Failure> {
    let mut script = b"rank=${PMI_RANK:-$PMIX_RANK}".to_vec();
    let (here, mut end) = (env::current_dir()?, 0);
    for (index, program) in job.programs.iter().enumerate() {
        let command = program.located_command()?;
        let given = command
            .get_envs()
            .filter_map(|(name, value)| Some((name.into(), value?.into())));
        let number = ("HT_JOB_PROGRAM".into(), index.to_string().into());
        let variables: Vec<_> = (job.options.variables().chain(given).chain([number]))
            .map(|(name, value): (OsString, OsString)| [name, value].join("=".as_ref()))
            .collect();
        let directory = here.join(command.get_current_dir().unwrap_or(&here));
        end += program.ranks();
        // The last has the rest, since srun may choose how many there are.
        let test = (index + 1 < job.programs.len()).then(|| format!("[ \"$rank\" -ge {end} ] || "));
        script.extend(format!("; {}{{ ", test.unwrap_or_default()).bytes());
        for (verb, words) in [
            ("cd ", vec![directory.as_os_str()]),
            (
                " && export ",
                variables.iter().map(OsString::as_os_str).collect(),
            ),
            (
                " && exec ",
                [command.get_program()]
                    .into_iter()
                    .chain(command.get_args())
                    .collect(),
            ),
        ] {
            script.extend(verb.bytes());
            script.extend(shlex::bytes::try_join(
                words.into_iter().map(OsStr::as_bytes),
            )?);
        }
        script.extend(b"; exit 126; }");
    }
    Ok(OsString::from_vec(script))
}

fn host_list(runs: &[(String, usize)]) -> String {
    let entries: Vec<_> = runs
        .iter()
        .map(|(name, count)| format!("{name}:{count}"))
        .collect();
    entries.join(",")
}

fn rank_count(runs: &[(String, usize)]) -> String {
    runs.iter()
        .map(|(_, count)| count)
        .sum::<usize>()
        .to_string()
}

fn hydra(runs: &[(String, usize)], way: Option<&OsStr>, is_tagged: bool) -> Command {
    let mut command = Command::new("mpiexec.hydra");
    command
        .args(way.iter().flat_map(|&way| ["-launcher".as_ref(), way]))
        .args(is_tagged.then_some("-prepend-rank"))
        .args(["-hosts", &host_list(runs), "-n", &rank_count(runs)]);
    command
}

fn prterun(runs: &[(String, usize)], is_tagged: bool) -> Command {
    // The others pass on the whole environment.
    let is_plain = |name: &String| {
        name.bytes()
            .all(|it| it.is_ascii_alphanumeric() || it == b'_')
            && name != "HOSTNAME"
    };
    let names = env::vars_os()
        .filter_map(|(name, _)| name.into_string().ok())
        .filter(is_plain);
    let mut command = Command::new("prterun");
    command
        .args([
            "--allow-run-as-root",
            "--map-by",
            "slot:oversubscribe",
            "--bind-to",
            "none",
        ])
        .args(
            is_tagged
                .then_some(["--output", "tag"])
                .into_iter()
                .flatten(),
        )
        .args(names.flat_map(|name| ["-x".into(), name]))
        .args(["--host", &host_list(runs), "-n", &rank_count(runs)]);
    command
}

fn srun(machines: &Machines, ranks: usize, is_tagged: bool) -> Command {
    let mut command = Command::new("srun");
    command
        .arg("--mpi=pmi2")
        .args(is_tagged.then_some("--label"));
    match machines {
        Machines::Named(runs) => {
            let names = runs
                .iter()
                .flat_map(|(name, count)| std::iter::repeat_n(&**name, *count));
            command.arg(format!(
                "--nodelist={}",
                names.collect::<Vec<_>>().join(",")
            ));
            command.args(["--distribution=arbitrary", "--overcommit"]);
            command.arg(format!("--ntasks={ranks}"))
        }
        Machines::Unnamed { each, is_counted } => {
            // What the allocation has asked for would count before `each`.
            if each.is_some() {
                command
                    .env_remove("SLURM_NTASKS")
                    .env_remove("SLURM_NPROCS");
            }
            command.args(each.map(|each| format!("--ntasks-per-node={each}")));
            command.args(is_counted.then(|| format!("--ntasks={ranks}")));
            command.args((*is_counted || each.is_some()).then_some("--overcommit"))
        }
    };
    command
}
