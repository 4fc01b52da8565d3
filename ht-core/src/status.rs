//! The words in which a rank says what it is doing, for a launcher to read.
//!
//! The first group is at [`Layout::status_area`]. The second is in the line that peers read.

use crate::{Layout, Region};

/// Offset of the number of the call that the rank is in, or 0. The layer above gives the numbers.
pub const CALL: usize = 0;
/// Offset of the first free word.
pub const FREE: usize = 4;

/// In the presence line: 0 when awake, or else [`ASLEEP`] and perhaps [`WANTS_CREDIT`].
pub(crate) const SLEEP: usize = 0;
/// In the presence line: how many sends the rank has tried to cancel.
pub(crate) const WITHDRAWALS: usize = 4;
/// In the presence line: 1 once the rank has finalized.
pub(crate) const FINALIZED: usize = 8;

pub(crate) const ASLEEP: u32 = 1;
pub(crate) const WANTS_CREDIT: u32 = 2;

/// Whether `rank` has told its peers to ring for it.
pub fn is_asleep(region: Region<'_>, layout: &Layout, rank: usize) -> bool {
    region.load(layout.presence(rank) + SLEEP) != 0
}

/// Whether `rank` has left the job in good order.
pub fn has_finalized(region: Region<'_>, layout: &Layout, rank: usize) -> bool {
    region.load(layout.presence(rank) + FINALIZED) == 1
}
