//! Runs the jobs, and keeps their figures.

use std::fs;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::cell::{Cell, Figure, commonest_line};
use super::contender::{Contender, directory};
use super::rows::Row;

/// The table. HT is its first contender.
pub struct Results<'a> {
    pub contenders: &'a [Contender],
    pub rows: &'a [Row],
    /// By row, then by contender.
    pub cells: Vec<Vec<Cell>>,
    /// By row: what a cache line cost while its figures were taken, if that is known.
    pub lines: Vec<Option<f64>>,
    /// By row: the figure that HT's is divided by.
    references: Vec<Option<f64>>,
}

impl Results<'_> {
    pub fn ht_failed(&self) -> bool {
        self.cells
            .iter()
            .any(|cells| matches!(cells[0], Cell::Failed))
    }

    /// HT's median over the faster peer's, or over its own for the row's baseline.
    pub fn ratio(&self, row: usize) -> Option<f64> {
        Some(self.cells[row][0].median()? / self.references[row]?)
    }

    /// Keeps, of each row and of what it is compared with, the figures of one cost of a line.
    fn compare(&mut self) {
        let all = self.cells.clone();
        for (row, cells) in self.rows.iter().zip(&mut self.cells) {
            let mut others: Vec<Cell> = match &row.baseline {
                Some(name) => (self.rows.iter().zip(&all))
                    .filter(|(row, _)| row.name == *name)
                    .map(|(_, cells)| cells[0].clone())
                    .collect(),
                None => (self.contenders.iter().zip(&*cells))
                    .filter(|(contender, _)| contender.is_peer())
                    .map(|(_, cell)| cell.clone())
                    .collect(),
            };
            let line = commonest_line(&Vec::from_iter(others.iter().chain([&cells[0]])));
            if let Some(line) = line {
                (cells.iter_mut().chain(&mut others)).for_each(|cell| cell.keep_at(line));
            }
            self.lines.push(line);
            let medians = others.iter().filter_map(Cell::median);
            self.references.push(medians.min_by(f64::total_cmp));
        }
    }

    /// Measures `waiting` rows in as few jobs as can be. A row that ends a job is not tried again.
    fn measure(&mut self, column: usize, mut waiting: &[usize], milliseconds: u32) -> Result<()> {
        let contender = &self.contenders[column];
        while let Some(&first) = waiting.first() {
            let mut job = contender.job(&self.rows[first])?;
            if !self.rows[first].is_launch() {
                job.arg(milliseconds.to_string());
                job.args(waiting.iter().map(|&row| self.rows[row].kernel()));
            }
            let line_file = directory().join("line");
            fs::write(&line_file, [0; 4])?;
            let start = Instant::now();
            let output = job
                .env("BENCH_LINE_FILE", line_file)
                .stdin(Stdio::null())
                .output()
                .context("cannot start timeout")?;
            let microseconds = start.elapsed().as_secs_f64() * 1e6;
            if self.rows[first].is_launch() && output.status.success() {
                self.cells[first][column].add(Figure {
                    value: microseconds,
                    lines: [0.0; 2],
                });
                return Ok(());
            }

            let mut culprit = first;
            for line in String::from_utf8_lossy(&output.stdout).lines() {
                if let Some((&row, later)) = waiting.split_first()
                    && let [kernel, value, before, after] = Vec::from_iter(line.split(' '))[..]
                    && kernel == self.rows[row].kernel()
                {
                    self.cells[row][column].add(Figure {
                        value: value.parse()?,
                        lines: [before.parse()?, after.parse()?],
                    });
                    culprit = *later.first().unwrap_or(&row);
                    waiting = later;
                }
            }
            if waiting.is_empty() && output.status.success() {
                break;
            }
            waiting = waiting.get(1..).unwrap_or_default();
            let errors = String::from_utf8_lossy(&output.stderr);
            self.cells[culprit][column] = if errors.contains("MPI_ERR_UNSUPPORTED_OPERATION") {
                Cell::Unsupported
            } else {
                let (name, row) = (contender.name(), &self.rows[culprit].name);
                eprint!("{name} failed at {row} ({})\n{errors}", output.status);
                Cell::Failed
            };
        }
        Ok(())
    }
}

/// Measures every row `rounds` times. The contenders take turns, so that a change in the machine's
/// speed falls on all alike.
pub fn in_turns<'a>(
    contenders: &'a [Contender],
    rows: &'a [Row],
    rounds: u32,
    milliseconds: u32,
) -> Result<Results<'a>> {
    for program in contenders.iter().map(Contender::program) {
        ensure!(
            program.exists(),
            "{} is not built: leave out --no-build",
            program.display()
        );
    }
    let cells = vec![vec![Cell::Figures(Vec::new()); contenders.len()]; rows.len()];
    let mut results = Results {
        contenders,
        rows,
        cells,
        lines: Vec::new(),
        references: Vec::new(),
    };
    let indices: Vec<usize> = (0..rows.len()).collect();
    for round in 1..=rounds {
        for job in indices.chunk_by(|&a, &b| rows[a].shares_job_with(&rows[b])) {
            for turn in 0..contenders.len() {
                let column = (turn + round as usize - 1) % contenders.len();
                let mut waiting = job.to_vec();
                waiting.retain(|&row| {
                    let sound = matches!(results.cells[row][column], Cell::Figures(_));
                    sound && contenders[column].runs(&rows[row])
                });
                if let Some((&first, others)) = waiting.split_first() {
                    let more = if others.is_empty() {
                        String::new()
                    } else {
                        format!(" and {} more", others.len())
                    };
                    let name = contenders[column].name();
                    eprintln!(
                        "round {round} of {rounds}: {name}, {}{more}",
                        rows[first].name
                    );
                    results.measure(column, &waiting, milliseconds)?;
                }
            }
        }
    }
    results.compare();
    Ok(results)
}
