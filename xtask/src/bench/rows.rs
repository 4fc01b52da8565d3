//! The rows and their targets, from `tests/bench/rows.toml`, which explains the fields.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::calls::{Call, Calls};
use crate::workspace::root;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    sweep_sizes: Vec<String>,
    calls: Calls,
    suites: BTreeMap<String, Vec<Row>>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Row {
    pub name: String,
    pub kernel: Option<String>,
    pub target: Option<f64>,
    pub baseline: Option<String>,
    pub limit: Option<f64>,
    pub unit: String,
    pub ranks: u32,
    pub cores: Option<u32>,
    pub bare: bool,
    pub peers: bool,
    pub alone: bool,
    pub single_copy: bool,
    pub rust: bool,
    pub mpich_abi: bool,
    pub network: bool,
    pub sweep: bool,
    #[serde(skip)]
    pub point: Option<Point>,
    #[serde(skip)]
    pub call: Option<Call>,
}

/// A row's place in a sweep.
#[derive(Clone)]
pub struct Point {
    pub sweep: String,
    pub size: String,
}

impl Default for Row {
    fn default() -> Self {
        Self {
            name: String::new(),
            kernel: None,
            target: None,
            baseline: None,
            limit: None,
            unit: "µs".to_owned(),
            ranks: 2,
            cores: None,
            bare: false,
            peers: true,
            alone: false,
            single_copy: true,
            rust: false,
            mpich_abi: false,
            network: false,
            sweep: false,
            point: None,
            call: None,
        }
    }
}

impl Row {
    /// What the benchmark program calls it.
    pub fn kernel(&self) -> &str {
        self.kernel.as_ref().unwrap_or(&self.name)
    }

    /// Whether its figure is the duration of a job that does nothing.
    pub fn is_launch(&self) -> bool {
        self.kernel() == "launch"
    }

    /// Whether its job starts more ranks.
    pub fn spawns(&self) -> bool {
        self.kernel().starts_with("spawn")
    }

    pub fn is_for_peers(&self) -> bool {
        self.peers && self.baseline.is_none()
    }

    /// Whether one job can measure both.
    pub fn shares_job_with(&self, other: &Self) -> bool {
        let has_threads = |row: &Self| row.kernel().contains("_thread");
        let shape = |row: &Self| {
            (
                row.ranks,
                row.cores,
                row.single_copy,
                (row.rust, row.mpich_abi, row.network),
                has_threads(row),
            )
        };
        shape(self) == shape(other)
            && [self, other]
                .iter()
                .all(|row| !row.alone && !row.is_launch())
    }

    fn at_size(&self, size: &str) -> Self {
        let kernel = Some(format!("{}_{size}", self.kernel()));
        Self {
            name: format!("{}_{size}", self.name),
            kernel,
            point: Some(Point {
                sweep: self.name.clone(),
                size: size.to_owned(),
            }),
            ..self.clone()
        }
    }
}

/// The rows of `suites` that match a pattern, or all of them if there is no pattern.
pub fn select(suites: &[String], patterns: &[String], ranks: u32) -> Result<Vec<Row>> {
    let path = root().join("tests/bench/rows.toml");
    let mut table: Table =
        toml::from_str(&fs::read_to_string(&path)?).with_context(|| path.display().to_string())?;

    table.suites.insert("calls".to_owned(), table.calls.rows());

    let mut rows = Vec::new();
    for suite in suites {
        let known = || table.suites.keys().cloned().collect::<Vec<_>>().join(", ");
        let listed = table.suites.get(suite);
        for row in listed.with_context(|| format!("no suite {suite}; there are {}", known()))? {
            if row.sweep {
                rows.extend(table.sweep_sizes.iter().map(|size| row.at_size(size)));
            } else {
                rows.push(row.clone());
            }
        }
    }
    rows.retain(|row| patterns.is_empty() || patterns.iter().any(|part| row.name.contains(part)));

    let baselines = rows
        .iter()
        .filter_map(|row| row.baseline.clone())
        .collect::<Vec<_>>();
    for name in patterns.iter().chain(&baselines) {
        let is_baseline = baselines.contains(name);
        let covers = |row: &Row| {
            if is_baseline {
                row.name == *name
            } else {
                row.name.contains(name)
            }
        };
        if !rows.iter().any(covers) {
            // The component's rows have the same names and other targets.
            let listed = (table.suites.iter())
                .filter(|(suite, _)| *suite != "component")
                .flat_map(|(_, rows)| rows)
                .find(|row| row.name == *name && !row.sweep);
            rows.push(listed.cloned().unwrap_or(Row {
                name: name.clone(),
                ranks,
                ..Row::default()
            }));
        }
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(suite: &str, patterns: &[&str]) -> Vec<String> {
        let patterns: Vec<_> = patterns.iter().map(|&pattern| pattern.to_owned()).collect();
        select(&[suite.to_owned()], &patterns, 2)
            .unwrap()
            .into_iter()
            .map(|row| row.name)
            .collect()
    }

    #[test]
    fn patterns_choose_rows_or_name_new_ones() {
        assert_eq!(
            names("speed", &["touched", "bcast_3K"]),
            ["touched_64K", "touched_1M", "bcast_3K"]
        );
        assert_eq!(
            names("sweep", &["denied_latency_64M"]),
            ["denied_latency_64M"]
        );
    }

    #[test]
    fn a_row_brings_its_baseline() {
        assert_eq!(
            names("scale", &["among"]),
            ["latency_among_256", "latency_8B"]
        );
    }
}
