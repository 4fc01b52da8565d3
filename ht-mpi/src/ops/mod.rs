//! One entry for each MPI operation. The Rust API and the C binding both call these.

mod attempt;
mod buffered;
#[cfg(feature = "files")]
mod file;
mod p2p;
mod partitioned;
mod request;
mod session;
pub mod window;

pub use attempt::Attempt;
pub use buffered::{BufferOwner, SendBuffers};
#[cfg(feature = "files")]
pub use file::{File, FilePosition, Whence};
pub use p2p::address::{Address, Number, Pattern};
pub use p2p::exchange::{isend_receive, send_receive};
pub use p2p::probe::{Probed, iprobe, irecv_matched, probe, receive_matched};
pub use p2p::{
    irecv, isend, receive, receive_init, send, send_copy, send_init, start_receive, start_send,
};
pub use partitioned::{partitioned_receive, partitioned_send};
pub use request::completion::{
    Progress, Requests, complete_some, test_all, test_any, wait, wait_any,
};
pub use request::generalized::Callbacks;
pub use request::{Ending, Origin, Plan, Request, Status, Watcher};
pub use session::{Session, Sessions, WorldModel, finalize};
