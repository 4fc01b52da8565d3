//! One contender's job. It sleeps between its rows, so that the others can run theirs.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Lines, Seek, Write};
use std::process::{Child, ChildStdout, ExitStatus, Stdio};

use anyhow::{Context, Result};
use rustix::fs::{CWD, Mode, mkfifoat};
use tempfile::TempDir;

use super::contender::Contender;
use super::rows::Row;

pub struct Job {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
    errors: File,
    /// A turn is one byte here for each of its `readers`.
    turns: File,
    readers: usize,
    _files: TempDir,
}

impl Job {
    /// Starts a job for `rows`, which share one, and waits until it sleeps or has ended.
    pub fn start(contender: &Contender, rows: &[&Row], milliseconds: u32) -> Result<Self> {
        let (files, errors) = (tempfile::tempdir()?, tempfile::tempfile()?);
        let [line_file, turn_file] = ["line", "turns"].map(|name| files.path().join(name));
        fs::write(&line_file, [0; 4])?;
        mkfifoat(CWD, &turn_file, Mode::RUSR | Mode::WUSR)?;
        // Opened both ways, it waits for no reader.
        let turns = File::options().read(true).write(true).open(&turn_file)?;
        let mut child = (contender.job(rows[0])?)
            .arg(milliseconds.to_string())
            .args(rows.iter().map(|row| row.kernel()))
            .env("BENCH_LINE_FILE", line_file)
            .env("BENCH_TURN_FILE", turn_file)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(errors.try_clone()?)
            .spawn()
            .context("cannot start timeout")?;
        let output = child.stdout.take().context("the job has no output")?;
        let mut job = Self {
            child,
            output: BufReader::new(output).lines(),
            errors,
            turns,
            readers: match contender {
                Contender::Bare => 1,
                _ => rows[0].ranks as usize,
            },
            _files: files,
        };
        job.read_after("ready");
        Ok(job)
    }

    /// Runs its next row: the figure, and what a cache line cost before and after. `None` if the
    /// job has ended instead.
    pub fn measure(&mut self, row: &Row) -> Result<Option<[f64; 3]>> {
        self.give_turn()?;
        let Some(text) = self.read_after(&format!("{} ", row.kernel())) else {
            return Ok(None);
        };
        let numbers: Vec<f64> = (text.split(' ').map(str::parse)).collect::<Result<_, _>>()?;
        Ok(numbers.try_into().ok())
    }

    /// Lets it end, and gives what it wrote as errors.
    pub fn finish(mut self) -> Result<(ExitStatus, String)> {
        self.give_turn()?;
        self.output.for_each(drop);
        let status = self.child.wait()?;
        self.errors.rewind()?;
        Ok((status, io::read_to_string(self.errors)?))
    }

    fn give_turn(&mut self) -> io::Result<()> {
        self.turns.write_all(&vec![0; self.readers])
    }

    /// The rest of the next line that starts so.
    fn read_after(&mut self, start: &str) -> Option<String> {
        (self.output.by_ref().map_while(Result::ok))
            .find_map(|line| Some(line.strip_prefix(start)?.to_owned()))
    }
}
