//! Where the ranks' output goes.

use std::path::PathBuf;

use ht_host::internal::launch::OutputFile;

use super::Part;

#[derive(clap::Args, Debug)]
#[group(id = "output_flags")]
pub struct Flags {
    /// Start each line of output with its rank
    #[arg(long, short = 'l', alias = "prepend-rank")]
    tag_output: bool,
    /// Write standard output to these files instead: %r is the rank
    #[arg(long, value_name = "PATTERN")]
    outfile_pattern: Option<String>,
    /// The same for standard error
    #[arg(long, value_name = "PATTERN")]
    errfile_pattern: Option<String>,
    /// Copy each rank's output to DIRECTORY/1/rank.N/stdout and stderr; with :nocopy, only there
    #[arg(long, value_name = "DIRECTORY")]
    output_filename: Option<String>,
    /// Open MPI 5's spelling of those: tag, directory=DIRECTORY or file=NAME
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    output: Vec<String>,
}

pub fn is_tagged(parts: &[Part]) -> bool {
    let is_tag = |word: &String| word.eq_ignore_ascii_case("tag");
    (parts.iter()).any(|part| part.output.tag_output || part.output.output.iter().any(is_tag))
}

/// For standard output and standard error.
pub fn output_files(parts: &[Part], ranks: usize) -> Result<[Option<OutputFile>; 2], String> {
    let mut files = [None, None];
    for flags in parts.iter().map(|part| &part.output) {
        let directory = flags
            .output_filename
            .iter()
            .map(|it| format!("directory={it}"));
        for word in directory.chain(flags.output.clone()) {
            if !word.eq_ignore_ascii_case("tag") {
                files = in_open_mpi_style(&word, ranks)?.map(Some);
            }
        }
        for (file, pattern) in files
            .iter_mut()
            .zip([&flags.outfile_pattern, &flags.errfile_pattern])
        {
            if let Some(pattern) = pattern {
                let paths = (0..ranks).map(|rank| expand(pattern, rank));
                let paths = paths.collect::<Result<_, _>>()?;
                *file = Some(OutputFile {
                    paths,
                    is_copy: false,
                });
            }
        }
    }
    Ok(files)
}

fn in_open_mpi_style(word: &str, ranks: usize) -> Result<[OutputFile; 2], String> {
    let (kind, mut name) = word.split_once('=').unwrap_or((word, ""));
    let (mut is_copy, mut job) = (true, "1");
    while let Some((rest, modifier)) = name.rsplit_once(':') {
        match &*modifier.to_ascii_lowercase() {
            "nocopy" => is_copy = false,
            "nojobid" => job = "",
            _ => break,
        }
        name = rest;
    }
    let is_directory = match &*kind.to_ascii_lowercase() {
        "directory" | "dir" if !name.is_empty() => true,
        "file" if !name.is_empty() => false,
        _ => {
            return Err(format!(
                "--output takes tag, directory=DIRECTORY or file=NAME, not {word:?}"
            ));
        }
    };
    let digits = ranks.to_string().len();
    let path = |rank: usize, stream: &str| match is_directory {
        true => PathBuf::from_iter([
            name,
            job,
            &format!("rank.{rank:0digits$}"),
            &format!("std{stream}"),
        ]),
        false => format!("{name}.{rank:0digits$}.{stream}").into(),
    };
    Ok(["out", "err"].map(|stream| OutputFile {
        paths: (0..ranks).map(|rank| path(rank, stream)).collect(),
        is_copy,
    }))
}

fn expand(pattern: &str, rank: usize) -> Result<PathBuf, String> {
    let (mut path, mut letters) = (String::new(), pattern.chars());
    while let Some(letter) = letters.next() {
        path += &match (letter, letters.as_str().chars().next()) {
            ('%', Some('r')) => rank.to_string(),
            ('%', Some('h')) => ht_host::internal::own_name(),
            // The group of processes and the proxy.
            ('%', Some('g' | 'p')) => "0".into(),
            ('%', Some('%')) => "%".into(),
            ('%', _) => {
                return Err(format!(
                    "in {pattern:?}, % must come before r, h, g, p or %"
                ));
            }
            _ => letter.into(),
        };
        if letter == '%' {
            letters.next();
        }
    }
    Ok(path.into())
}
