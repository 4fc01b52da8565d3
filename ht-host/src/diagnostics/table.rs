//! The list of what each rank is doing.

/// Up to this many ranks, each has a line of its own.
const FEW_RANKS: usize = 16;

/// One indented line a rank. In a large job, neighbours that do the same share a line.
pub(crate) fn render(activities: impl Iterator<Item = String>) -> String {
    let activities: Vec<(usize, String)> = activities.enumerate().collect();
    let rows: Vec<(String, &str)> = activities
        .chunk_by(|(_, a), (_, b)| activities.len() > FEW_RANKS && a == b)
        .map(|run| match (&run[0], run.len()) {
            ((rank, activity), 1) => (format!("rank {rank}"), activity.as_str()),
            ((first, activity), count) => (
                format!("ranks {first}-{}", first + count - 1),
                activity.as_str(),
            ),
        })
        .collect();
    let width = rows.iter().map(|(ranks, _)| ranks.len()).max().unwrap_or(0);
    rows.iter()
        .map(|(ranks, activity)| format!("  {ranks:width$}  {activity}"))
        .collect::<Vec<_>>()
        .join("\n")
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
