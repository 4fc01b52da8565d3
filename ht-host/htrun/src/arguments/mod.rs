//! The command line, in the forms that users of other launchers type.

mod config_file;
mod hosts;
mod output;
mod placement;
mod ranks;
mod spelling;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{CommandFactory, Parser};
use ht_host::internal::launch::Program;

pub use output::{is_tagged, output_files};
pub use placement::{has_placement, placement};
pub use ranks::{Machines, machines, ranks};

/// Runs an MPI job on this machine, or has srun, mpiexec.hydra or prterun run it on several
#[derive(Parser, Debug)]
#[command(
    name = "htrun",
    version,
    no_binary_name = true,
    args_override_self = true,
    override_usage = "htrun [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...",
    after_help = "Long options also work with one dash: -np, -wdir, -env.\n\
                  Send SIGUSR1 to htrun to see what every rank is doing."
)]
pub struct Part {
    /// How many ranks run this program [default: one for each CPU or slot, or 1 if there are several programs]
    #[arg(
        short = 'n',
        long = "np",
        alias = "n",
        short_alias = 'c',
        value_name = "RANKS"
    )]
    #[arg(allow_negative_numbers = true, value_parser = clap::value_parser!(u32).range(1..))]
    ranks: Option<u32>,
    #[command(flatten)]
    sizing: ranks::Sizing,
    /// Look for this program in these directories first
    #[arg(long, value_name = "DIRECTORIES")]
    path: Option<OsString>,
    /// This program's working directory
    #[arg(long, alias = "wd", value_name = "DIRECTORY")]
    wdir: Option<PathBuf>,
    /// Set a variable for this program
    #[arg(long, num_args = 2, allow_hyphen_values = true, value_names = ["NAME", "VALUE"])]
    env: Vec<OsString>,
    /// Set a variable for all programs
    #[arg(long, num_args = 2, allow_hyphen_values = true, value_names = ["NAME", "VALUE"])]
    genv: Vec<OsString>,
    /// Set a variable for this program and those after it
    #[arg(short = 'x', value_name = "NAME[=VALUE]")]
    export: Vec<OsString>,
    /// Change a setting; --info lists them
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    #[command(flatten)]
    placement: placement::Flags,
    #[command(flatten)]
    output: output::Flags,
    /// End the job after this long: seconds, or a time such as 90s or 2h; 0 for never
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Look for mistakes in the use of MPI, and end the job at the first; slower
    #[arg(long)]
    pub check: bool,
    /// Like --check, but report each mistake and go on
    #[arg(long)]
    pub check_go_on: bool,
    /// Like --check, without these: types, collectives, buffering, buffers, conflicts, leftovers
    #[arg(long, value_name = "CLASSES", value_delimiter = ',')]
    pub check_skip: Vec<String>,
    /// Write a timeline of calls and messages, for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// At the end, print each rank's time in MPI and the bytes between each pair
    #[arg(long)]
    pub stats: bool,
    /// Run the host programs and bare-metal nodes that this file names
    #[arg(long, value_name = "FILE", conflicts_with_all = ["ranks", "wdir", "env", "genv", "export", "command"])]
    pub job: Option<PathBuf>,
    /// Read the programs and their options from this file, one a line
    #[arg(long, alias = "app", value_name = "FILE", conflicts_with_all = ["job", "command"])]
    configfile: Option<PathBuf>,
    /// List the settings and what this machine allows, and run nothing
    #[arg(long)]
    pub info: bool,
    /// Accepted and ignored: it is always allowed
    #[arg(long)]
    oversubscribe: bool,
    /// Accepted and ignored: it is always allowed
    #[arg(long)]
    allow_run_as_root: bool,
    /// Accepted with a warning: HT has no MCA parameters
    #[arg(long, aliases = ["gmca", "omca", "prtemca", "pmixmca"], num_args = 2, allow_hyphen_values = true, value_names = ["NAME", "VALUE"])]
    pub mca: Vec<String>,
    /// The ranks inherit every variable.
    #[arg(long, alias = "envall", hide = true)]
    genvall: bool,
    #[arg(long, alias = "envlist", hide = true)]
    genvlist: Option<OsString>,
    /// How Hydra reaches other machines.
    #[arg(long, alias = "bootstrap", hide = true)]
    pub launcher: Option<OsString>,
    /// A request that an MPI may ignore.
    #[arg(long, hide = true)]
    memory_alloc_kinds: Option<String>,
    #[arg(long, hide = true, ignore_case = true, value_parser = [std::env::consts::ARCH])]
    arch: Option<String>,
    #[arg(long, hide = true, value_parser = initial_errhandler)]
    initial_errhandler: Option<()>,
    #[arg(trailing_var_arg = true, hide = true)]
    command: Vec<OsString>,
}

/// Under `htrun` both of these end the whole job.
fn initial_errhandler(name: &str) -> Result<(), &'static str> {
    match &*name.to_ascii_lowercase() {
        "mpi_errors_are_fatal" | "mpi_errors_abort" => Ok(()),
        _ => Err("errors are fatal at the start; call MPI_Comm_set_errhandler after MPI_Init"),
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    }
}

/// Parses the parts between colons, or the lines of a config file.
pub fn parse(words: &[OsString]) -> Result<Vec<Part>, clap::Error> {
    let parts = parse_parts(words)?;
    let Some(path) = parts.iter().find_map(|part| part.configfile.as_deref()) else {
        return Ok(parts);
    };
    let refuse = |why| Part::command().error(clap::error::ErrorKind::InvalidValue, why);
    if parts.len() > 1 {
        return Err(refuse(
            "with --configfile, the file names all the programs".to_owned(),
        ));
    }
    let mut listed = parse_parts(&config_file::words(path).map_err(refuse)?)?;
    if listed
        .iter()
        .any(|part| part.configfile.is_some() || part.job.is_some())
    {
        return Err(refuse(format!(
            "{} names another file of programs",
            path.display()
        )));
    }
    // The command line's options come first, as a part with no program.
    listed.splice(..0, parts);
    Ok(listed)
}

fn parse_parts(words: &[OsString]) -> Result<Vec<Part>, clap::Error> {
    let mut grammar = Part::command();
    grammar.build();
    let parse = |part| Part::try_parse_from(spelling::respell(&mut grammar, part)?);
    words.split(|word| word == ":").map(parse).collect()
}

impl Part {
    /// The program, from the first directory of `--path` that has it.
    fn find(&self, program: &OsStr) -> PathBuf {
        let directories = self.path.iter().flat_map(std::env::split_paths);
        let found =
            (directories.map(|it| Path::new(".").join(it).join(program))).find(|it| it.is_file());
        found
            .and_then(|it| std::path::absolute(it).ok())
            .unwrap_or_else(|| program.into())
    }
}

pub fn programs(parts: &[Part]) -> Result<Vec<Program>, String> {
    let pairs = |words: &[OsString]| words.as_chunks::<2>().0.to_vec();
    let mut shared: Vec<_> = parts.iter().flat_map(|part| pairs(&part.genv)).collect();
    let mut programs = Vec::new();
    let common = parts.first().filter(|part| part.configfile.is_some());
    shared.extend(common.iter().flat_map(|common| pairs(&common.env)));
    for (part, ranks) in parts.iter().zip(ranks(parts)?) {
        // A bare `-x NAME` needs nothing: the ranks inherit the whole environment.
        shared.extend(part.export.iter().filter_map(|word| spelling::halves(word)));
        if part.configfile.is_some() {
            continue;
        }
        let Some((path, arguments)) = part.command.split_first() else {
            return Err("no program to run; try `htrun -n 4 PROGRAM`, or `htrun --help`".into());
        };
        let mut program = Program::new(part.find(path), ranks).args(arguments);
        if let Some(directory) = part
            .wdir
            .as_ref()
            .or(common.and_then(|it| it.wdir.as_ref()))
        {
            program = program.current_dir(directory);
        }
        for [name, value] in shared.iter().cloned().chain(pairs(&part.env)) {
            if name.is_empty() || name.as_bytes().contains(&b'=') {
                return Err(format!(
                    "{name:?} is not a variable's name; write -x NAME=VALUE or -env NAME VALUE"
                ));
            }
            program = program.env(name, value);
        }
        programs.push(program);
    }
    Ok(programs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Vec<Part>, clap::Error> {
        parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn every_spelling_of_the_rank_count() {
        for option in [
            "-n 3",
            "-n3",
            "-np 3",
            "--np 3",
            "--np=3",
            "-np=3",
            "--n 3",
            "-c 3",
            "-n 2 -n 3",
        ] {
            assert_eq!(
                parsed(&format!("{option} a")).unwrap()[0].ranks,
                Some(3),
                "{option}"
            );
        }
    }

    #[test]
    fn values_and_the_programs_arguments_are_left_alone() {
        let parts = parsed("-env A -np -wdir d a -np 2 -- --help : -x B=1 -- b").unwrap();
        assert_eq!(parts[0].env, ["A", "-np"]);
        assert_eq!(parts[0].command, ["a", "-np", "2", "--", "--help"]);
        assert_eq!(parts[1].command, ["b"]);
    }

    #[test]
    fn an_unknown_option_is_named_with_what_to_do() {
        let refusal = |line| parsed(line).unwrap_err().to_string();
        assert!(refusal("-hosts_2 h a").contains("-hosts_2"));
        assert!(refusal("--cpu-set 0 a").contains("taskset"));
    }

    #[test]
    fn a_variable_is_two_words_or_one_with_a_sign() {
        let parts = parsed("-genv A=1=2 -genv B 2=3 -env C= a").unwrap();
        assert_eq!(parts[0].genv, ["A", "1=2", "B", "2=3"]);
        assert_eq!(parts[0].env, ["C", ""]);
        assert_eq!(parts[0].command, ["a"]);
    }

    #[test]
    fn timeouts_are_seconds_unless_they_say_otherwise() {
        assert_eq!(duration("1.5"), Ok(Duration::from_millis(1500)));
        assert_eq!(duration("2 min"), Ok(Duration::from_secs(120)));
        assert!(
            ["-1", "nan", "soon", ""]
                .iter()
                .all(|text| duration(text).is_err())
        );
    }
}
