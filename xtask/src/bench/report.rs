//! The results as a Markdown table.

use anyhow::Result;

use super::cell::Cell;
use super::contender::Contender;
use super::measure::Results;
use super::rows::Row;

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
        "Median of the rounds ± half their range. Ratio: HT over the fastest peer, round by round."
    );
    println!("Line: µs for a cache line from core to core, in the rounds that count.");
    summarize(results.call_ratios());
    Ok(())
}

/// Prints the geometric means of the suite `calls`, and its worst rows.
fn summarize(mut ratios: Vec<(&Row, f64)>) {
    const WORST: usize = 10;
    let Some(call) = ratios.first().and_then(|(row, _)| row.call.as_ref()) else {
        return;
    };
    println!(
        "\nGeometric mean of the ratios, with a target of {:.2}:",
        call.mean_target
    );
    for (name, ranks) in [("all", None), ("2 ranks", Some(2)), ("8 ranks", Some(8))] {
        let chosen = |(row, _): &&(&Row, f64)| ranks.is_none_or(|ranks| row.ranks == ranks);
        let part = Vec::from_iter(ratios.iter().filter(chosen).map(|&(_, ratio)| ratio));
        if !part.is_empty() {
            let behind = |limit| part.iter().filter(|&&ratio| ratio > limit).count();
            println!(
                "  {name:8} {:.2} over {} rows, of which {} are above 1 and {} above 1.1",
                geometric_mean(&part),
                part.len(),
                behind(1.0),
                behind(1.1),
            );
        }
    }
    ratios.sort_by(|a, b| b.1.total_cmp(&a.1));
    println!("The worst rows:");
    for (row, ratio) in ratios.iter().take(WORST) {
        println!("  {ratio:.2} {}", row.name);
    }
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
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

#[cfg(test)]
mod tests {
    #[test]
    fn twice_and_half_the_time_cancel_in_the_mean() {
        assert!((super::geometric_mean(&[2.0, 0.5, 0.125]) - 0.5).abs() < 1e-12);
    }
}
