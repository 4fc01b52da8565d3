//! The free ranges of a rank's window memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Takes the smallest hole that fits, and joins neighbouring holes, in logarithmic time.
#[derive(Debug, Default)]
pub(crate) struct FreeRanges {
    /// The end of each hole, by its start.
    ends: BTreeMap<usize, usize>,
    /// The length and the start of each.
    by_length: BTreeSet<(usize, usize)>,
}

impl FreeRanges {
    /// Cuts out `length` bytes. They start on a multiple of `align` if some hole allows that.
    pub fn take(&mut self, length: usize, align: usize) -> Option<usize> {
        let smallest = |length| self.by_length.range((length, 0)..).next().copied();
        let aligned = |(room, start): (usize, usize)| {
            let at = start.next_multiple_of(align);
            (at - start <= room - length).then_some((start..start + room, at))
        };
        let tightest @ (room, start) = smallest(length)?;
        let (hole, at) = aligned(tightest)
            .or_else(|| aligned(smallest(length + align)?))
            .unwrap_or((start..start + room, start));
        self.remove(hole.clone());
        self.insert(hole.start..at);
        self.insert(at + length..hole.end);
        Some(at)
    }

    /// Adds a range that overlaps no hole.
    pub fn give(&mut self, mut range: Range<usize>) {
        if let Some((&start, &end)) = self.ends.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.ends.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range);
    }

    fn insert(&mut self, hole: Range<usize>) {
        if !hole.is_empty() {
            self.ends.insert(hole.start, hole.end);
            self.by_length.insert((hole.len(), hole.start));
        }
    }

    fn remove(&mut self, hole: Range<usize>) {
        self.ends.remove(&hole.start);
        self.by_length.remove(&(hole.len(), hole.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_are_reused_aligned_if_possible_and_joined() {
        let mut holes = FreeRanges::default();
        holes.give(10..110);
        let taken = [(5, 1), (20, 16), (64, 16), (10, 16), (1, 1), (1, 1)]
            .map(|(length, align)| holes.take(length, align));
        assert_eq!(
            taken,
            [Some(10), Some(16), Some(36), Some(100), Some(15), None]
        );
        for range in [16..36, 100..110, 10..15, 36..100, 15..16] {
            assert_eq!(holes.take(100, 1), None);
            holes.give(range);
        }
        assert_eq!(holes.take(100, 1), Some(10));
    }
}
