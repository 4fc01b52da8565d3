//! Runs the jobs, and keeps their figures.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::contender::Contender;
use super::rows::Row;

/// What one contender gave for one row.
#[derive(Clone)]
pub enum Cell {
    /// One for each round, in rising order; none if the contender does not run the row.
    Figures(Vec<f64>),
    Unsupported,
    Failed,
}

impl Cell {
    fn add(&mut self, figure: f64) {
        if let Self::Figures(figures) = self {
            figures.push(figure);
            figures.sort_by(f64::total_cmp);
        }
    }

    fn figures(&self) -> &[f64] {
        match self {
            Self::Figures(figures) => figures,
            _ => &[],
        }
    }

    pub fn median(&self) -> Option<f64> {
        let figures = self.figures();
        let upper = figures.get(figures.len() / 2)?;
        Some((upper + figures[(figures.len() - 1) / 2]) / 2.0)
    }

    /// Half the range of the rounds, as a fraction of their median.
    pub fn spread(&self) -> Option<f64> {
        let [lowest, .., highest] = self.figures() else {
            return None;
        };
        Some((highest - lowest) / 2.0 / self.median()?)
    }
}

/// The table. HT is its first contender.
pub struct Results<'a> {
    pub contenders: &'a [Contender],
    pub rows: &'a [Row],
    /// By row, then by contender.
    pub cells: Vec<Vec<Cell>>,
}

impl Results<'_> {
    pub fn ht_failed(&self) -> bool {
        self.cells
            .iter()
            .any(|cells| matches!(cells[0], Cell::Failed))
    }

    /// HT's median over the faster peer's, or over its own for the row's baseline.
    pub fn ratio(&self, row: usize) -> Option<f64> {
        let reference = match &self.rows[row].baseline {
            Some(name) => {
                self.cells[self.rows.iter().position(|row| row.name == *name)?][0].median()
            }
            None => (self.contenders.iter().zip(&self.cells[row]))
                .filter(|(contender, _)| contender.is_peer())
                .filter_map(|(_, cell)| cell.median())
                .min_by(f64::total_cmp),
        };
        Some(self.cells[row][0].median()? / reference?)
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
            let start = Instant::now();
            let output = job
                .stdin(Stdio::null())
                .output()
                .context("cannot start timeout")?;
            let microseconds = start.elapsed().as_secs_f64() * 1e6;
            if self.rows[first].is_launch() && output.status.success() {
                self.cells[first][column].add(microseconds);
                return Ok(());
            }

            let mut culprit = first;
            for line in String::from_utf8_lossy(&output.stdout).lines() {
                if let Some((&row, later)) = waiting.split_first()
                    && let Some((kernel, figure)) = line.split_once(' ')
                    && kernel == self.rows[row].kernel()
                {
                    self.cells[row][column].add(figure.parse()?);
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
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_and_spread() {
        let mut cell = Cell::Figures(Vec::new());
        assert_eq!(cell.median(), None);
        cell.add(9.0);
        assert_eq!((cell.median(), cell.spread()), (Some(9.0), None));
        for figure in [1.0, 5.0, 3.0] {
            cell.add(figure);
        }
        assert_eq!((cell.median(), cell.spread()), (Some(4.0), Some(1.0)));
    }
}
