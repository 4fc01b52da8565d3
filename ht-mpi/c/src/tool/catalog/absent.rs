//! Firmware has no variables or events.

use super::Listed;

pub(super) fn count(_: Listed) -> usize {
    0
}

pub(super) fn index_of(_: Listed, _: &[u8], _: Option<i32>) -> Option<usize> {
    None
}

pub(super) fn thread_level_for(wanted: i32) -> i32 {
    wanted
}

pub(super) fn free_handles() {}

#[inline(always)]
pub fn engine_has_started() {}
