//! A file with the options and the command of one program on each line, and how text files are read.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Above a line for each of the most ranks.
const LONGEST: u64 = 4 << 20;

/// The file's text, with plain line ends and no byte-order mark.
pub fn text(path: &Path) -> Result<String, String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(LONGEST + 1).read_to_string(&mut text));
    match read {
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
        Ok(length) if length as u64 > LONGEST => {
            Err(format!("{} is longer than 4 MiB", path.display()))
        }
        Ok(_) => Ok(text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n")),
    }
}

/// The command line that the file stands for.
pub fn words(path: &Path) -> Result<Vec<OsString>, String> {
    let mut programs = Vec::new();
    for line in text(path)?.replace("\\\n", " ").lines() {
        let unclosed = || format!("{}: a quote is not closed in {line:?}", path.display());
        let words = shlex::split(line).ok_or_else(unclosed)?;
        let parts = words
            .split(|word| word == ":")
            .filter(|part| !part.is_empty());
        programs.extend(parts.map(<[String]>::to_vec));
    }
    match programs.is_empty() {
        true => Err(format!("{} names no program", path.display())),
        false => Ok(programs
            .join(&":".to_owned())
            .into_iter()
            .map(Into::into)
            .collect()),
    }
}
