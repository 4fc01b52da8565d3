//! The results as a Markdown table.

use anyhow::Result;

use super::cell::Cell;
use super::contender::Contender;
use super::measure::Results;

pub fn print(results: &Results) -> Result<()> {
    let names = results.contenders.iter().map(Contender::name);
    let headings = ["Row", "Line", "Unit"]
        .into_iter()
        .chain(names)
        .chain(["Ratio", "Target", "Met"]);
    let mut lines = vec![headings.map(str::to_owned).collect::<Vec<_>>()];
    lines.extend((0..results.rows.len()).map(|row| line(results, row)));

    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<usize> = (0..lines[0].len()).filter_map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    println!();
    for line in &lines {
        let padded = line
            .iter()
            .zip(&widths)
            .map(|(text, &width)| format!("| {text:width$} "));
        println!("{}|", padded.collect::<String>());
    }

    let libraries = results
        .contenders
        .iter()
        .filter(|contender| !matches!(contender, Contender::Bare));
    let versions = libraries
        .map(Contender::version)
        .collect::<Result<Vec<_>>>()?;
    println!("\n{}.", versions.join(", "));
    println!(
        "Median of the rounds ± half their range. Ratio: HT over the faster peer, round by round."
    );
    println!("Line: µs for a cache line from core to core, in the rounds that count.");
    Ok(())
}

fn line(results: &Results, index: usize) -> Vec<String> {
    let (row, cells, ratio) = (
        &results.rows[index],
        &results.cells[index],
        results.ratio(index),
    );
    let (target, met) = match (row.target, row.limit) {
        (Some(target), _) => {
            let of = row
                .baseline
                .as_ref()
                .map(|name| format!(" of {name}"))
                .unwrap_or_default();
            (
                format!("{target:.2}{of}"),
                ratio.map(|ratio| ratio <= target),
            )
        }
        (None, Some(limit)) => (
            format!("under {limit} {}", row.unit),
            cells[0].median().map(|ours| ours < limit),
        ),
        (None, None) => (String::new(), None),
    };
    let cost = results.lines[index].map(|cost| digits(cost, 2));
    let mut line = vec![row.name.clone(), cost.unwrap_or_default(), row.unit.clone()];
    line.extend(cells.iter().map(cell_text));
    line.push(
        ratio
            .map(|ratio| digits(ratio, if ratio < 1.0 { 2 } else { 3 }))
            .unwrap_or_default(),
    );
    line.push(target);
    line.push(
        met.map_or("", |met| if met { "yes" } else { "NO" })
            .to_owned(),
    );
    line
}

fn cell_text(cell: &Cell) -> String {
    match cell {
        Cell::Unsupported => "unsupported".to_owned(),
        Cell::Failed => "FAILED".to_owned(),
        Cell::Figures(_) => {
            let median = cell.median().map(|median| digits(median, 3));
            let spread = cell
                .spread()
                .map(|spread| format!(" ±{:.0}%", spread * 100.0));
            median.unwrap_or_default() + &spread.unwrap_or_default()
        }
    }
}

/// `value` with at least this many significant digits.
fn digits(value: f64, significant: i32) -> String {
    let magnitude = if value > 0.0 {
        value.log10().floor() as i32
    } else {
        0
    };
    let decimals = (significant - 1 - magnitude).max(0) as usize;
    format!("{value:.decimals$}")
}
