//! The parts of parallel I/O (MPI 5.0, chapter 14), which `ops::File` puts together.
//!
//! The ranks share a page cache, or else a file system, so each reads and writes its own part. A collective
//! access only adds that the ranks wait for each other.

mod access;
mod disk;
mod machines;
mod mode;
mod peers;
mod representation;
mod shared;
#[allow(unsafe_code)]
mod system;
mod view;

pub(crate) use access::Access;
pub use access::Data;
pub(crate) use disk::{Disk, failed};
pub(crate) use machines::check_shared;
pub(crate) use mode::Mode;
pub(crate) use peers::Peers;
pub use representation::{Conversion, Representation};
pub(crate) use shared::SharedPointer;
pub use view::View;
