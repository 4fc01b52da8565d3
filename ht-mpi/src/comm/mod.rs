//! What a communicator holds: members, attributes and a topology (MPI 5.0, chapters 7 and 8).

mod communicator;
mod extras;
pub mod hints;
#[cfg(feature = "shm")]
pub(crate) mod lane;
#[cfg_attr(not(feature = "shm"), path = "linux/absent.rs")]
mod linux;
mod members;
#[cfg(feature = "shm")]
mod placement;
pub(crate) mod step;
#[cfg(test)]
mod tests;
mod topology;

pub use communicator::Communicator;
pub use extras::{Attribute, Text};
pub(crate) use members::both;
#[cfg(feature = "shm")]
pub(crate) use placement::Placement;
pub use topology::{Dimension, Graph, Grid, Topology, balance_dimensions};
