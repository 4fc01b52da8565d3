//! What a communicator holds: members, attributes and a topology (MPI 5.0, chapters 7 and 8).

mod communicator;
mod extras;
pub mod hints;
#[cfg(test)]
mod tests;
mod topology;

pub use communicator::Communicator;
pub use extras::{Attribute, Text};
pub use topology::{Dimension, Graph, Grid, Topology, balance_dimensions};
