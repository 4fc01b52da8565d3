//! Which one-sided accesses conflict (MPI 5.0, section 12.7).

use core::ops::Range;
use std::borrow::Cow;
use std::string::String;

use rangemap::RangeMap;
use serde::{Deserialize, Serialize};

/// What an operation does to its target's bytes.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Effect {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl Effect {
    pub(super) fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    fn conflicts_with(self, other: Self) -> bool {
        (self.writes() || other.writes()) && !(self.is_atomic() && other.is_atomic())
    }

    pub(super) fn verb(self) -> &'static str {
        match self {
            Self::Read | Self::AtomicRead => "reads",
            Self::Write => "writes",
            Self::AtomicWrite => "updates",
        }
    }
}

/// An access, as it is recorded for the bytes that it touched.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    /// What follows the word "rank".
    pub origin: String,
    pub call: Cow<'static, str>,
    pub effect: Effect,
}

/// The latest access to each byte of one rank's part of a window.
#[derive(Default)]
pub(super) struct Marks(pub RangeMap<usize, Mark>);

impl Marks {
    /// The first of `bytes` at which `effect` conflicts with an access, and that access.
    pub fn conflict(&self, bytes: &Range<usize>, effect: Effect) -> Option<(usize, &Mark)> {
        let mut earlier = self.0.overlapping(bytes);
        let (theirs, mark) = earlier.find(|(_, mark)| mark.effect.conflicts_with(effect))?;
        Some((theirs.start.max(bytes.start), mark))
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::*;

    #[test]
    fn only_reads_and_only_atomics_go_together() {
        let all = [Read, Write, AtomicRead, AtomicWrite];
        let table = all.map(|a| all.map(|b| u8::from(a.conflicts_with(b))));
        assert_eq!(
            table,
            [[0, 1, 0, 1], [1, 1, 1, 1], [0, 1, 0, 0], [1, 1, 0, 0]]
        );
    }
}
