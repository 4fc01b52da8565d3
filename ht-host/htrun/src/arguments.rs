//! The command line, in the forms that users of other launchers type.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::{CommandFactory, Parser, ValueEnum};
use ht_host::internal::launch::{Binding, Program};

/// Runs an MPI job on this machine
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
    /// How many ranks run this program [default: one for each CPU, or 1 if there are several programs]
    #[arg(
        short = 'n',
        long = "np",
        alias = "n",
        short_alias = 'c',
        value_name = "RANKS"
    )]
    #[arg(allow_negative_numbers = true, value_parser = clap::value_parser!(u32).range(1..))]
    ranks: Option<u32>,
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
    /// Which CPUs each rank gets [default: share]
    #[arg(long, value_name = "UNIT", ignore_case = true)]
    pub bind_to: Option<Unit>,
    /// Start each line of output with its rank
    #[arg(long, short = 'l', alias = "prepend-rank")]
    pub tag_output: bool,
    /// End the job after this long: seconds, or a time such as 90s or 2h; 0 for never
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Look for mistakes in the use of MPI, and end the job at the first; slower
    #[arg(long)]
    pub check: bool,
    /// Write a timeline of calls and messages, for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// At the end, print each rank's time in MPI and the bytes between each pair
    #[arg(long)]
    pub stats: bool,
    /// Run the host programs and bare-metal nodes that this file names
    #[arg(long, value_name = "FILE", conflicts_with_all = ["ranks", "wdir", "env", "genv", "export", "command"])]
    pub job: Option<PathBuf>,
    /// List the settings and what this machine allows, and run nothing
    #[arg(long)]
    pub info: bool,
    /// Accepted and ignored: it is always allowed
    #[arg(long)]
    oversubscribe: bool,
    /// Accepted and ignored: it is always allowed
    #[arg(long)]
    allow_run_as_root: bool,
    #[arg(trailing_var_arg = true, hide = true)]
    command: Vec<OsString>,
}

impl Part {
    pub fn ranks(&self, parts: usize) -> usize {
        let unstated = || {
            if parts == 1 {
                ht_host::internal::usable_cpus()
            } else {
                1
            }
        };
        self.ranks.map_or_else(unstated, |ranks| ranks as usize)
    }
}

#[derive(ValueEnum, Clone, Copy, Debug)]
pub enum Unit {
    Share,
    Core,
    Hwthread,
    #[value(alias = "socket")]
    Package,
    None,
}

impl From<Unit> for Binding {
    fn from(unit: Unit) -> Self {
        match unit {
            Unit::Share => Self::Share,
            Unit::Core => Self::Core,
            Unit::Hwthread => Self::HardwareThread,
            Unit::Package => Self::Package,
            Unit::None => Self::None,
        }
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    }
}

/// Parses the parts between colons.
pub fn parse(words: &[OsString]) -> Result<Vec<Part>, clap::Error> {
    let mut grammar = Part::command();
    grammar.build();
    words
        .split(|word| word == ":")
        .map(|part| Part::try_parse_from(with_two_dashes(&grammar, part)))
        .collect()
}

/// Respells `-np` as `--np`, and so on, up to the program's name.
fn with_two_dashes(grammar: &clap::Command, words: &[OsString]) -> Vec<OsString> {
    let mut words = words.to_vec();
    let mut next = 0;
    while let Some(word) = words.get(next).and_then(|word| word.to_str())
        && word.starts_with('-')
        && word != "--"
    {
        let spelled = word.trim_start_matches('-');
        let (name, attached) = spelled
            .split_once('=')
            .map_or((spelled, false), |(name, _)| (name, true));
        let long = grammar.get_arguments().find(|option| {
            option.get_long() == Some(name)
                || option.get_all_aliases().unwrap_or_default().contains(&name)
        });
        let short = grammar.get_arguments().find(|option| {
            let aliases = option.get_all_short_aliases().unwrap_or_default();
            option
                .get_short()
                .into_iter()
                .chain(aliases)
                .any(|letter| name.chars().eq([letter]))
        });
        let values = long
            .or(short)
            .and_then(|option| option.get_num_args())
            .filter(|_| !attached);
        // An unknown `-hostfile` is to be refused by name, not read as `-h`.
        let is_word = name.len() > 1
            && name
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'-');
        if long.is_some() || is_word {
            words[next] = format!("--{spelled}").into();
        }
        next += 1 + values.map_or(0, |range| range.min_values());
    }
    words
}

pub fn programs(parts: &[Part]) -> Result<Vec<Program>, String> {
    let pairs = |words: &[OsString]| words.as_chunks::<2>().0.to_vec();
    let mut shared: Vec<_> = parts.iter().flat_map(|part| pairs(&part.genv)).collect();
    let mut programs = Vec::new();
    for part in parts {
        let Some((path, arguments)) = part.command.split_first() else {
            return Err("no program to run; try `htrun -n 4 PROGRAM`, or `htrun --help`".into());
        };
        let mut program = Program::new(path, part.ranks(parts.len())).args(arguments);
        if let Some(directory) = &part.wdir {
            program = program.current_dir(directory);
        }
        // A bare `-x NAME` needs nothing: the ranks inherit the whole environment.
        shared.extend(part.export.iter().filter_map(|word| {
            let mut halves = word
                .as_bytes()
                .splitn(2, |&byte| byte == b'=')
                .map(std::ffi::OsStr::from_bytes);
            Some([halves.next()?.to_owned(), halves.next()?.to_owned()])
        }));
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
    fn an_unknown_option_is_named() {
        assert!(
            parsed("-hostfile h a")
                .unwrap_err()
                .to_string()
                .contains("'--hostfile'")
        );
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
