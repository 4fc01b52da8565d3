//! Turns other launchers' spellings into those that the parser takes, and refuses the rest by name.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::error::ErrorKind;

/// Other launchers' options, and what to do without them.
const ADVICE: [(&str, &str); 9] = [
    (
        "cpu-set cpu-list rankfile rf",
        "start htrun or each rank under `taskset`",
    ),
    (
        "rank-by npersocket",
        "use --map-by, such as `--map-by ppr:2:package`",
    ),
    (
        "display-map display-allocation display print-rank-map",
        "use --report-bindings",
    ),
    (
        "genvnone envnone",
        "start the program with `env -i`, and keep the HT_ variables",
    ),
    ("merge-stderr-to-stdout", "add `2>&1` to the command"),
    (
        "stdin s",
        "rank 0 gets the standard input; let the others read a file",
    ),
    (
        "gdb debug debugger xterm",
        "run `htrun -n 2 xterm -e gdb PROGRAM`",
    ),
    ("file", "use --configfile, or --job for bare-metal nodes"),
    (
        "prefix iface launcher-exec rmk nolocal",
        "leave it out: all ranks run on this machine",
    ),
];

/// Respells `-np` as `--np`, and so on, up to the program's name.
pub fn respell(
    grammar: &mut clap::Command,
    words: &[OsString],
) -> Result<Vec<OsString>, clap::Error> {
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
        let mut letters = name.chars();
        let short = letters.next().and_then(|letter| {
            grammar.get_arguments().find(|option| {
                option.get_short() == Some(letter)
                    || option
                        .get_all_short_aliases()
                        .unwrap_or_default()
                        .contains(&letter)
            })
        });
        // `-n4` and `-xNAME=1` have their values attached, but `-hosts_2` is not `-h`.
        let rest = letters.as_str();
        let short = short.filter(|_| {
            !rest.starts_with(|it: char| it.is_ascii_lowercase())
                || attached && name.starts_with('x')
        });
        let Some(option) = long.or(short) else {
            return Err(refuse(grammar, word.split('=').next().unwrap_or(word)));
        };
        let has_value = attached || long.is_none() && !rest.is_empty();
        let values = option.get_num_args().filter(|_| !has_value);
        let sets_variable = matches!(name, "env" | "genv") && !attached;
        if long.is_some() {
            words[next] = format!("--{spelled}").into();
        }
        if sets_variable && let Some(halves) = words.get(next + 1).and_then(|it| halves(it)) {
            words.splice(next + 1..=next + 1, halves);
        }
        next += 1 + values.map_or(0, |range| range.min_values());
    }
    Ok(words)
}

/// The name and the value in `NAME=VALUE`.
pub fn halves(word: &OsStr) -> Option<[OsString; 2]> {
    let mut halves = word.as_bytes().splitn(2, |&byte| byte == b'=');
    Some([halves.next()?, halves.next()?].map(|half| OsStr::from_bytes(half).to_owned()))
}

fn refuse(grammar: &mut clap::Command, option: &str) -> clap::Error {
    let name = option.trim_start_matches('-');
    let advice = ADVICE
        .iter()
        .find(|(names, _)| names.split(' ').any(|it| it == name));
    let advice = advice.map_or("leave it out, or find its like in `htrun --help`", |it| {
        it.1
    });
    grammar.error(
        ErrorKind::UnknownArgument,
        format!("htrun has no option {option}: {advice}"),
    )
}
