//! The results as SVG pictures.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use super::measure::Results;
use super::rows::Row;

/// By contender. People with the common kinds of colour blindness can tell them apart.
const COLORS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(120, 120, 120),
];
const FONT: (&str, u32) = ("sans-serif", 14);
const GRID: RGBColor = RGBColor(225, 225, 225);

/// Writes `NAME.svg` for each sweep, `calls.svg` for that suite, and `ratios.svg` for the other rows.
pub fn draw(results: &Results, directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)?;
    let sweep_of = |row: usize| results.rows[row].point.as_ref().map(|point| &point.sweep);
    let (swept, mut others): (Vec<_>, Vec<_>) =
        (0..results.rows.len()).partition(|&row| sweep_of(row).is_some());
    for rows in swept.chunk_by(|&a, &b| sweep_of(a) == sweep_of(b)) {
        let name = sweep_of(rows[0]).expect("these rows are swept");
        sweep(results, rows, name, &directory.join(format!("{name}.svg")))?;
    }
    let calls = results.call_ratios();
    if !calls.is_empty() {
        heat_map(&calls, &directory.join("calls.svg"))?;
    }
    others.retain(|&row| results.rows[row].call.is_none());
    others.retain(|&row| results.rows[row].target.is_some() && results.ratio(row).is_some());
    if !others.is_empty() {
        ratios(results, &others, &directory.join("ratios.svg"))?;
    }
    Ok(())
}

/// Time against size, a line for each contender.
fn sweep(results: &Results, rows: &[usize], name: &str, path: &Path) -> Result<()> {
    let medians = || {
        rows.iter()
            .flat_map(|&row| &results.cells[row])
            .filter_map(|cell| cell.median())
    };
    let (Some(lowest), Some(highest)) = (medians().reduce(f64::min), medians().reduce(f64::max))
    else {
        return Ok(());
    };
    let canvas = SVGBackend::new(path, (900, 480)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption(name, FONT)
        .margin(20)
        .x_label_area_size(40)
        .y_label_area_size(70)
        .build_cartesian_2d(0..rows.len(), (lowest / 1.5..highest * 1.5).log_scale())?;
    let size = |at: &usize| {
        let point = rows
            .get(*at)
            .and_then(|&row| results.rows[row].point.as_ref());
        point.map(|point| point.size.clone()).unwrap_or_default()
    };
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(GRID)
        .label_style(FONT)
        .x_labels(rows.len().min(16))
        .x_label_formatter(&size)
        .y_label_formatter(&f64::to_string)
        .x_desc("message size")
        .y_desc("µs (lower is better)")
        .draw()?;
    for ((column, contender), color) in results.contenders.iter().enumerate().zip(COLORS) {
        let point = |(at, &row): (usize, &usize)| Some((at, results.cells[row][column].median()?));
        let points: Vec<_> = rows.iter().enumerate().filter_map(point).collect();
        if !points.is_empty() {
            let style = color.stroke_width(2);
            chart
                .draw_series(LineSeries::new(points, style))?
                .label(contender.name())
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(FONT)
        .draw()?;
    Ok(canvas.present()?)
}

/// A bar for each row's ratio, with a mark at its target.
fn ratios(results: &Results, rows: &[usize], path: &Path) -> Result<()> {
    let widest = rows
        .iter()
        .filter_map(|&row| results.ratio(row))
        .fold(1.1, f64::max);
    let canvas = SVGBackend::new(path, (900, 110 + 22 * rows.len() as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .margin(20)
        .x_label_area_size(40)
        .y_label_area_size(220)
        .build_cartesian_2d(0.0..widest * 1.05, (0..rows.len() - 1).into_segmented())?;
    let from_top: Vec<usize> = rows.iter().rev().copied().collect();
    let name = |segment: &SegmentValue<usize>| match segment {
        SegmentValue::CenterOf(at) => results.rows[from_top[*at]].name.clone(),
        _ => String::new(),
    };
    chart
        .configure_mesh()
        .disable_y_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(GRID)
        .label_style(FONT)
        .y_labels(rows.len())
        .y_label_formatter(&name)
        .x_desc("HT's time over the fastest peer's (lower is better; the black mark is the target)")
        .draw()?;
    for (at, &row) in from_top.iter().enumerate() {
        let (low, high) = (SegmentValue::Exact(at), SegmentValue::Exact(at + 1));
        let (ratio, target) = (
            results.ratio(row).unwrap_or(0.0),
            results.rows[row].target.unwrap_or(0.0),
        );
        let mut bar = Rectangle::new(
            [(0.0, low.clone()), (ratio, high.clone())],
            COLORS[0].filled(),
        );
        bar.set_margin(4, 4, 0, 0);
        chart.draw_series([bar])?;
        chart.draw_series([PathElement::new(
            [(target, low), (target, high)],
            BLACK.stroke_width(2),
        )])?;
    }
    Ok(canvas.present()?)
}

/// A cell for each row of the suite `calls`: a line for each kernel, and a column for each case.
fn heat_map(ratios: &[(&Row, f64)], path: &Path) -> Result<()> {
    const CELL: (i32, i32) = (42, 12);
    const CORNER: (i32, i32) = (190, 90);
    let cells = || (ratios.iter()).filter_map(|(row, ratio)| Some((row.call.as_ref()?, *ratio)));
    let kernels = BTreeMap::from_iter(cells().map(|(call, _)| (call.line, &call.kernel)));
    let cases = BTreeMap::from_iter(cells().map(|(call, _)| (call.column, &call.case)));
    let x = |column: usize| CORNER.0 + CELL.0 * cases.range(..column).count() as i32;
    let y = |line: usize| CORNER.1 + CELL.1 * kernels.range(..line).count() as i32;
    let size = (x(usize::MAX) as u32 + 20, y(usize::MAX) as u32 + 10);
    let canvas = SVGBackend::new(path, size).into_drawing_area();
    canvas.fill(&WHITE)?;
    let small = ("sans-serif", 12);
    let title = "HT's time over the fastest peer's. Blue is ahead, and orange behind.";
    canvas.draw(&Text::new(title, (10, 10), FONT))?;
    for (&column, case) in &cases {
        for (line, words) in (0..).zip(*case) {
            canvas.draw(&Text::new(
                &**words,
                (x(column) + 1, CORNER.1 - 44 + 14 * line),
                small,
            ))?;
        }
    }
    for (&line, kernel) in &kernels {
        canvas.draw(&Text::new(kernel.as_str(), (10, y(line) + 1), small))?;
    }
    for (call, ratio) in cells() {
        let (left, top) = (x(call.column), y(call.line));
        // The colour is full at a factor of four.
        let color = COLORS[usize::from(ratio > 1.0)].mix((ratio.log2().abs() / 2.0).min(1.0));
        let corners = [(left, top), (left + CELL.0 - 1, top + CELL.1 - 1)];
        canvas.draw(&Rectangle::new(corners, color.filled()))?;
    }
    Ok(canvas.present()?)
}
