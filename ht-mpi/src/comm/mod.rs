//! Groups, communicators and topologies (MPI 5.0, chapters 7 and 8).

mod communicator;
mod context;
mod group;

pub use communicator::Communicator;
pub use context::Context;
pub use group::Group;
