//! Groups, communicators and topologies (MPI 5.0, chapters 7 and 8).

#![expect(dead_code, reason = "the constructors need the engine")]

mod communicator;
mod context;
mod extras;
mod group;
mod sets;
#[cfg(test)]
mod tests;
mod topology;

pub use communicator::Communicator;
pub use context::Context;
pub use extras::{Attribute, Text};
pub use group::Group;
pub use sets::Comparison;
pub use topology::{Dimension, Graph, Grid, Topology, balance_dimensions};
