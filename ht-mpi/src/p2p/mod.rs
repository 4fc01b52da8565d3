//! Point-to-point communication (MPI 5.0, chapter 3).

mod address;
mod blocking;
mod buffers;

pub use address::{Any, Destination, MAX_TAG, NoRank, Source, Status, Tag};
pub use buffers::{ReceiveBuffer, SendBuffer};
