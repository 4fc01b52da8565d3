//! The tables of `--stats`.

use std::io;
use std::time::Duration;

use ht_host::internal::journal::{Event, Journal};

pub fn render(journal: &Journal) -> io::Result<String> {
    let row = |cells: &[&str]| {
        cells
            .iter()
            .map(|&cell| cell.to_owned())
            .collect::<Vec<_>>()
    };
    let mut times = vec![row(&[
        "rank", "run", "in MPI", "share", "most in", "calls", "time",
    ])];
    let mut pairs = vec![row(&[
        "rank",
        "peer",
        "messages",
        "sent",
        "collective",
        "put",
        "got",
    ])];
    let mut missing = Vec::new();
    for rank in 0..journal.ranks() {
        let (mut lifetime, mut in_mpi, mut longest) = (None, 0u64, (0, 0, "-".to_owned()));
        journal.read(rank, |event| {
            match event {
                Event::Lifetime { time } => lifetime = Some(time),
                Event::Calls { call, count, time } => {
                    in_mpi = in_mpi.saturating_add(time);
                    if time >= longest.0 {
                        longest = (time, count, call.replace(char::is_control, "?"));
                    }
                }
                Event::Traffic { peer, traffic: it } => {
                    let counts = [it.messages, it.sent, it.collective, it.put, it.got];
                    let cells = [rank as u64, peer.into()].into_iter().chain(counts);
                    pairs.push(cells.map(|cell| cell.to_string()).collect());
                }
                _ => {}
            }
            Ok(())
        })?;
        let Some(lifetime) = lifetime else {
            missing.push(rank.to_string());
            continue;
        };
        let (time, count, call) = longest;
        let share = format!("{:.0}%", 100.0 * in_mpi as f64 / lifetime.max(1) as f64);
        let (run, in_mpi, time) = (seconds(lifetime), seconds(in_mpi), seconds(time));
        times.push(vec![
            rank.to_string(),
            run,
            in_mpi,
            share,
            call,
            count.to_string(),
            time,
        ]);
    }
    let mut text = table("seconds between MPI_Init and MPI_Finalize", &times);
    text += &table("bytes between ranks", &pairs);
    if !missing.is_empty() {
        text += &format!(
            "htrun: no figures from ranks that did not finalize: {}\n",
            missing.join(", ")
        );
    }
    Ok(text)
}

fn seconds(nanoseconds: u64) -> String {
    format!("{:.6}", Duration::from_nanos(nanoseconds).as_secs_f64())
}

/// Nothing, if there is only the row of headings.
fn table(title: &str, rows: &[Vec<String>]) -> String {
    let [headings, _, ..] = rows else {
        return String::new();
    };
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..headings.len()).map(width).collect();
    let mut text = format!("htrun: {title}\n");
    for row in rows {
        text.extend(
            row.iter()
                .zip(&widths)
                .map(|(cell, width)| format!("  {cell:>width$}")),
        );
        text.push('\n');
    }
    text
}
