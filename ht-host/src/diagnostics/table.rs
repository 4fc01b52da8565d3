//! The list of what each rank is doing.

/// Up to this many ranks, each has a line of its own.
const FEW_RANKS: usize = 16;

/// "rank 1", or "ranks 2-3".
pub(crate) fn describe_ranks(first: usize, count: usize) -> String {
    match count {
        1 => format!("rank {first}"),
        _ => format!("ranks {first}-{}", first + count - 1),
    }
}

/// One indented line a rank. In a large job, neighbours that do the same share a line.
pub(crate) fn render(activities: impl Iterator<Item = String>) -> String {
    let activities: Vec<(usize, String)> = activities.enumerate().collect();
    let runs = activities.chunk_by(|(_, a), (_, b)| activities.len() > FEW_RANKS && a == b);
    let label = |run: &[(usize, String)]| describe_ranks(run[0].0, run.len());
    let width = runs.clone().map(|run| label(run).len()).max().unwrap_or(0);
    let rows = runs.map(|run| format!("  {:width$}  {}", label(run), run[0].1));
    rows.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_large_jobs_are_folded() {
        let job = |size| render((0..size).map(|rank| if rank == 0 { "a" } else { "b" }.to_owned()));
        assert_eq!(job(3), "  rank 0  a\n  rank 1  b\n  rank 2  b");
        assert_eq!(job(100), "  rank 0      a\n  ranks 1-99  b");
    }
}
