//! `cargo xtask size`: flash, static RAM and region use, against `boards/budgets.toml`.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::c_firmware::Library;
use super::catalog::{App, BOARDS, MPS2_AN521_V6M};
use super::firmware::{Firmware, in_boards_workspace};
use super::image::Image;
use crate::workspace::root;

const BUDGETS: &str = "boards/budgets.toml";

#[derive(clap::Args, Default)]
pub struct Args {
    /// Measure only the rows whose names contain one of these
    filters: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budgets {
    pub round_trip: u64,
    app: String,
    board: std::collections::BTreeMap<String, Sizes>,
    footprint: Vec<Footprint>,
}

impl Budgets {
    pub fn read() -> Result<Self> {
        toml::from_str(&fs::read_to_string(root().join(BUDGETS))?).context(BUDGETS)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Footprint {
    image: String,
    /// For an image in `boards/footprint/c`.
    c_library: Option<Library>,
    budget: Sizes,
    goal: Option<Goal>,
    /// Modules of which the image must hold no symbol.
    #[serde(default)]
    without: Vec<String>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(deny_unknown_fields)]
struct Sizes {
    flash: u64,
    ram: u64,
    region: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Goal {
    flash: u64,
    ram: Option<u64>,
    region: Option<u64>,
}

impl From<Goal> for Sizes {
    fn from(goal: Goal) -> Self {
        Self {
            flash: goal.flash,
            ram: goal.ram.unwrap_or(u64::MAX),
            region: goal.region.unwrap_or(u64::MAX),
        }
    }
}

impl Sizes {
    fn of(image: &Image) -> Self {
        Self {
            flash: image.bytes.len() as u64,
            ram: image.static_ram,
            region: image.region,
        }
    }

    fn columns(self) -> [(&'static str, u64); 3] {
        [
            ("flash", self.flash),
            ("ram", self.ram),
            ("region", self.region),
        ]
    }

    /// "flash by 12 B", for each figure that is above its limit.
    fn excess_over(self, limits: Self) -> Vec<String> {
        (self.columns().into_iter().zip(limits.columns()))
            .filter(|((_, used), (_, limit))| used > limit)
            .map(|((name, used), (_, limit))| format!("{name} by {} B", used - limit))
            .collect()
    }
}

struct Row {
    name: String,
    used: Sizes,
    budget: Sizes,
    goal: Option<Sizes>,
    /// Symbols that it must not hold.
    strays: Vec<String>,
}

/// Those of `symbols` that are in one of `modules`, or are made for a type that is.
fn strays(symbols: &[String], modules: &[String]) -> Result<Vec<String>> {
    ensure!(!symbols.is_empty(), "the image has no symbols to check");
    let mut found = Vec::new();
    for module in modules {
        // A module that has moved would pass for ever.
        let (package, path) = module.split_once("::").unwrap_or((module, ""));
        let directory = match package {
            "ht" => "ht-core/c".into(),
            "mpi_abi" => "ht-mpi/c".into(),
            _ => package.replace('_', "-"),
        };
        let source = root().join(directory).join("src");
        let source = source.join(path.replace("::", "/"));
        ensure!(
            source.join("mod.rs").is_file() || source.with_extension("rs").is_file(),
            "{BUDGETS} names `{module}`, which is no module"
        );
        let prefix = format!("{module}::");
        found.extend(
            symbols
                .iter()
                .filter(|name| name.contains(&prefix))
                .cloned(),
        );
    }
    Ok(found)
}

/// One of the programs in `boards/footprint`.
pub fn footprint_image(name: &str) -> Result<Firmware> {
    let mut cargo = in_boards_workspace(MPS2_AN521_V6M.target.cargo("build")?);
    cargo.arg("--package=ht-footprint");
    Firmware::build(&MPS2_AN521_V6M, cargo, name, &format!("footprint-{name}"))
}

pub fn run(args: &Args) -> Result<()> {
    let budgets = Budgets::read()?;
    let wanted = |name: &str| {
        args.filters.is_empty() || args.filters.iter().any(|filter| name.contains(filter))
    };

    let mut rows = Vec::new();
    for board in BOARDS.iter().filter(|board| wanted(board.name)) {
        let budget = budgets.board.get(board.name);
        rows.push(Row {
            name: format!("{} on {}", budgets.app, board.name),
            budget: *budget
                .with_context(|| format!("{BUDGETS} has no budget for {}", board.name))?,
            used: Sizes::of(&Image::read(
                &Firmware::of_app(board, &App::named(&budgets.app)?)?.elf,
            )?),
            goal: None,
            strays: Vec::new(),
        });
    }
    for Footprint {
        image,
        c_library,
        budget,
        goal,
        without,
    } in budgets.footprint
    {
        let language = if c_library.is_some() { "c-" } else { "" };
        let name = format!("footprint of {language}{image}");
        if wanted(&name) {
            let read = |image: &str| match c_library {
                Some(library) => Image::read(&library.footprint_image(image)?),
                None => Image::read(&footprint_image(image)?.elf),
            };
            let (empty, image) = (Sizes::of(&read("empty")?), read(&image)?);
            let whole = Sizes::of(&image);
            // In Rust both ranks run one image, and each has its own statics there.
            let ranks = if c_library.is_some() { 1 } else { 2 };
            let used = Sizes {
                flash: whole.flash - empty.flash,
                ram: (whole.ram - empty.ram).div_ceil(ranks),
                ..whole
            };
            rows.push(Row {
                name,
                used,
                budget,
                goal: goal.map(Into::into),
                strays: strays(&image.symbols, &without)?,
            });
        }
    }
    ensure!(
        !rows.is_empty(),
        "no row's name contains {}",
        args.filters.join(" or ")
    );
    report(&rows)
}

fn report(rows: &[Row]) -> Result<()> {
    println!(
        "{:<28}{:>20}{:>20}{:>20}",
        "bytes used / budget", "flash", "static RAM", "region"
    );
    let mut breaches = Vec::new();
    for row in rows {
        let cells = row.used.columns().into_iter().zip(row.budget.columns());
        let cells: String = cells
            .map(|((_, used), (_, budget))| format!("{:>20}", format!("{used} / {budget}")))
            .collect();
        let remark = match row.goal.map(|goal| row.used.excess_over(goal)) {
            None => String::new(),
            Some(excess) if excess.is_empty() => "  meets its goal".into(),
            Some(excess) => format!("  above its goal: {}", excess.join(", ")),
        };
        println!("{:<28}{cells}{remark}", row.name);
        breaches.extend(
            row.used
                .excess_over(row.budget)
                .iter()
                .map(|excess| format!("{}: {excess}", row.name)),
        );
        breaches.extend(
            row.strays
                .iter()
                .map(|symbol| format!("{}: links {symbol}", row.name)),
        );
    }
    ensure!(
        breaches.is_empty(),
        "over the budgets in {BUDGETS}:\n  {}",
        breaches.join("\n  ")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_byte_over_any_budget_fails_and_a_missed_goal_does_not() {
        let budget = Sizes {
            flash: 100,
            ram: 10,
            region: 64,
        };
        let goal = Some(Sizes { flash: 1, ..budget });
        let outcome = |used| {
            report(&[Row {
                name: "a".into(),
                used,
                budget,
                goal,
                strays: Vec::new(),
            }])
            .map_err(|error| error.to_string())
        };
        assert_eq!(outcome(budget), Ok(()));
        assert!(
            outcome(Sizes {
                flash: 101,
                ..budget
            })
            .unwrap_err()
            .ends_with("a: flash by 1 B")
        );
        assert!(
            outcome(Sizes { ram: 11, ..budget })
                .unwrap_err()
                .ends_with("a: ram by 1 B")
        );
        assert!(
            outcome(Sizes {
                region: 65,
                ..budget
            })
            .unwrap_err()
            .ends_with("a: region by 1 B")
        );
    }

    #[test]
    fn a_symbol_of_a_barred_module_fails() {
        let symbols = [
            "ht_mpi::engine::Engine::start",
            "ht_mpi::windowless::run",
            "core::ptr::drop_in_place<ht_mpi::window::Window<u32>>",
        ]
        .map(String::from);
        let outcome = |module: &str| {
            let used = Sizes {
                flash: 1,
                ram: 1,
                region: 1,
            };
            let row = |strays| Row {
                name: "a".into(),
                used,
                budget: used,
                goal: None,
                strays,
            };
            (strays(&symbols, &[module.into()]).and_then(|strays| report(&[row(strays)])))
                .map_err(|error| error.to_string())
        };
        assert_eq!(outcome("ht_mpi::collective"), Ok(()));
        let expected = format!("over the budgets in {BUDGETS}:\n  a: links {}", symbols[2]);
        assert_eq!(outcome("ht_mpi::window"), Err(expected));
        assert!(
            outcome("ht_mpi::windows")
                .unwrap_err()
                .ends_with("which is no module")
        );
    }
}
