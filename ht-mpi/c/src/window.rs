//! One-sided communication (MPI 5.0, chapter 12).

use crate::prelude::*;

/// None can be made yet.
pub enum Window {}

handle!(MPI_Win => Window, Kind::Win, MPI_WIN_NULL, ErrorClass::Win, |_| None);

/// The value of `MPI_WIN_BASE` and the other predefined keys; `None` for any other key.
pub fn attribute(window: &Window, _key: i32) -> Option<*mut u8> {
    match *window {}
}
