//! One entry for each MPI operation. The Rust API and the C binding both call these.

mod attempt;
mod buffered;
mod collective;
#[cfg(feature = "dynamic-processes")]
mod dynamic;
#[cfg(feature = "files")]
mod file;
mod p2p;
mod partitioned;
mod request;
mod session;
pub mod window;

pub use attempt::Attempt;
pub use buffered::BufferOwner;
pub(crate) use collective::{Blocking, all_reduce_buffers};
pub use collective::{
    Form, NOT_IN_PLACE, Root, all_gather, all_reduce, all_to_all, barrier, broadcast, gather,
    neighbor_exchange, reduce, reduce_scatter, scan, scatter,
};
#[cfg(feature = "dynamic-processes")]
pub use dynamic::{PARENT_NAME, accept, connect, join, meet_parent, spawn};
#[cfg(feature = "files")]
pub use file::{File, FilePosition, Whence};
pub use p2p::address::{Address, Pattern};
pub use p2p::exchange::{isend_receive, send_receive};
pub(crate) use p2p::probe::probe_async;
pub use p2p::probe::{Probed, iprobe, irecv_matched, probe, receive_matched};
pub use p2p::{
    irecv, isend, receive, receive_init, send, send_copy, send_init, start_receive, start_send,
};
pub use partitioned::{partitioned_receive, partitioned_send};
pub use request::completion::{
    Progress, Requests, complete_some, test_all, test_any, wait, wait_any,
};
pub use request::generalized::Callbacks;
pub use request::{Ending, Origin, Request, Status, Watcher};
#[cfg(feature = "dynamic-processes")]
pub(crate) use session::disconnect;
pub use session::{Session, Sessions, WorldModel, finalize};

// Windows and files make communicators too, so these entries lie below them.
pub use crate::construct::{
    cart_create, cart_sub, comm_create, comm_create_from_group, comm_create_group, comm_dup,
    comm_idup, comm_split, dist_graph_create, dist_graph_create_adjacent, graph_create,
    intercomm_create, intercomm_create_from_groups, intercomm_merge, release_guests,
};
