//! Point-to-point communication (MPI 5.0, chapter 3).

mod address;
mod blocking;
#[allow(unsafe_code)]
mod buffers;
#[allow(unsafe_code)]
mod lend;
mod many;
mod operation;
mod probe;
#[allow(unsafe_code)]
mod request;
mod scope;
#[allow(unsafe_code)]
mod start;
#[allow(unsafe_code)]
#[cfg(feature = "std")]
mod threads;
mod value;

pub use address::{Any, Destination, NoRank, Source, Status, Tag};
pub use buffers::{ReceiveBuffer, SendBuffer};
pub use lend::{Lend, LendMut};
pub use many::{AnyRequest, test_all, test_any, test_some, wait_all, wait_any, wait_some};
pub use operation::SendMode;
pub use probe::Matched;
pub use request::{Completion, Request};
pub(crate) use scope::Ledger;
pub use scope::Scope;
#[cfg(feature = "std")]
pub use threads::SharedComm;
