//! Runs the jobs, and keeps their figures.

use std::process::{ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::cell::{Cell, Figure, commonest_line};
use super::contender::Contender;
use super::job::Job;
use super::rows::Row;

/// So many end well within the time that a job is allowed.
const MOST_ROWS_A_JOB: usize = 120;

/// The table. HT is its first contender.
pub struct Results<'a> {
    pub contenders: &'a [Contender],
    pub rows: &'a [Row],
    /// By row, then by contender.
    pub cells: Vec<Vec<Cell>>,
    /// By row: what a cache line cost while its figures were taken, if that is known.
    pub lines: Vec<Option<f64>>,
    /// By row: HT's figures over the fastest peer's, or over its own for the row's baseline.
    ratios: Vec<Option<f64>>,
}

impl Results<'_> {
    pub fn ht_failed(&self) -> bool {
        self.cells
            .iter()
            .any(|cells| matches!(cells[0], Cell::Failed))
    }

    pub fn ratio(&self, row: usize) -> Option<f64> {
        self.ratios[row]
    }

    /// The rows of the suite `calls` that have a ratio, with that.
    pub fn call_ratios(&self) -> Vec<(&Row, f64)> {
        let calls = (self.rows.iter().zip(&self.ratios)).filter(|(row, _)| row.call.is_some());
        calls
            .filter_map(|(row, &ratio)| Some((row, ratio?)))
            .collect()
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
            let ratios = others.iter().filter_map(|other| cells[0].ratio_to(other));
            self.ratios.push(ratios.max_by(f64::total_cmp));
        }
    }

    /// Whether the contender runs the row, and has not failed at it.
    fn is_due(&self, row: usize, column: usize) -> bool {
        let is_sound = matches!(self.cells[row][column], Cell::Figures(_));
        is_sound && self.contenders[column].runs(&self.rows[row])
    }

    fn fail(&mut self, row: usize, column: usize, (status, errors): (ExitStatus, String)) {
        self.cells[row][column] = if errors.contains("MPI_ERR_UNSUPPORTED_OPERATION") {
            Cell::Unsupported
        } else {
            let (name, row) = (self.contenders[column].name(), &self.rows[row].name);
            eprint!("{name} failed at {row} ({status})\n{errors}");
            Cell::Failed
        };
    }

    /// Times a job that only starts and ends.
    fn launch(&mut self, row: usize, column: usize, round: u32) -> Result<()> {
        let mut job = self.contenders[column].job(&self.rows[row])?;
        let start = Instant::now();
        let output = (job.stdin(Stdio::null()).output()).context("cannot start timeout")?;
        let (value, lines) = (start.elapsed().as_secs_f64() * 1e6, [0.0; 2]);
        if output.status.success() {
            self.cells[row][column].add(Figure {
                value,
                lines,
                round,
            });
        } else {
            let errors = String::from_utf8_lossy(&output.stderr).into_owned();
            self.fail(row, column, (output.status, errors));
        }
        Ok(())
    }

    /// A job for those of `rows` that are due, if any is.
    fn start(&self, rows: &[usize], column: usize, milliseconds: u32) -> Result<Option<Job>> {
        let due = rows.iter().filter(|&&row| self.is_due(row, column));
        let due = Vec::from_iter(due.map(|&row| &self.rows[row]));
        (!due.is_empty())
            .then(|| Job::start(&self.contenders[column], &due, milliseconds))
            .transpose()
    }

    /// One round of `rows`, which share a job. A row that ends a job is not tried again.
    fn measure(&mut self, rows: &[usize], round: u32, milliseconds: u32) -> Result<()> {
        let count = self.contenders.len();
        let columns = (0..count).map(|turn| (turn + round as usize) % count);
        if let &[row] = rows
            && self.rows[row].is_launch()
        {
            let due = Vec::from_iter(columns.filter(|&column| self.is_due(row, column)));
            return (due.into_iter()).try_for_each(|column| self.launch(row, column, round));
        }
        let start = |column| Ok((column, self.start(rows, column, milliseconds)?, rows[0]));
        let mut jobs = columns.map(start).collect::<Result<Vec<_>>>()?;
        for (index, &row) in rows.iter().enumerate() {
            for (column, job, last_row) in &mut jobs {
                let Some(mut running) = job.take_if(|_| self.is_due(row, *column)) else {
                    continue;
                };
                *last_row = row;
                *job = match running.measure(&self.rows[row])? {
                    Some([value, lines @ ..]) => {
                        self.cells[row][*column].add(Figure {
                            value,
                            lines,
                            round,
                        });
                        Some(running)
                    }
                    None => {
                        self.fail(row, *column, running.finish()?);
                        self.start(&rows[index + 1..], *column, milliseconds)?
                    }
                };
            }
        }
        for (column, job, last_row) in jobs {
            if let Some(ending) = job.map(Job::finish).transpose()?
                && !ending.0.success()
            {
                self.fail(last_row, column, ending);
            }
        }
        Ok(())
    }
}

/// Measures every row `rounds` times. The contenders take turns at each, so that a change in the
/// machine's speed falls on all alike.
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
        ratios: Vec::new(),
    };
    let indices: Vec<usize> = (0..rows.len()).collect();
    for round in 1..=rounds {
        let alike = indices.chunk_by(|&a, &b| rows[a].shares_job_with(&rows[b]));
        for job in alike.flat_map(|alike| alike.chunks(MOST_ROWS_A_JOB)) {
            let more = match job.len() - 1 {
                0 => String::new(),
                others => format!(" and {others} more"),
            };
            eprintln!("round {round} of {rounds}: {}{more}", rows[job[0]].name);
            results.measure(job, round, milliseconds)?;
        }
    }
    results.compare();
    Ok(results)
}
