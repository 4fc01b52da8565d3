//! Collectives between the neighbours of a topology.

use super::exchange::Batch;
use super::team::Way;
use super::{Blocks, Collective, Team};
use crate::comm::{Communicator, Topology};
use crate::{Error, ErrorClass, Result};

/// All the `MPI_Neighbor_` collectives. An allgather sends [`Blocks::same`].
pub struct Neighbors {
    /// A block for each destination.
    pub send: Blocks,
    /// A block from each source.
    pub receive: Blocks,
}

impl Neighbors {
    /// How many blocks a rank sends, and how many it receives.
    pub fn degrees(comm: &Communicator) -> Result<(usize, usize)> {
        let topology = topology(comm)?;
        Ok((topology.destinations().len(), topology.sources().len()))
    }
}

fn topology(comm: &Communicator) -> Result<&Topology> {
    let none = Error::new(ErrorClass::Topology, "the communicator has no topology");
    comm.topology().ok_or(none)
}

impl Collective for Neighbors {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let topology = topology(team.comm())?;
        let (sources, destinations) = (topology.sources(), topology.destinations());
        let mut batch = Batch::new(team, sources.len() + destinations.len())?;
        // In a short periodic dimension both neighbours are one rank. What it sends downwards,
        // which it does first, comes from above.
        let flip = usize::from(topology.is_cartesian());
        for index in (0..sources.len()).map(|index| index ^ flip) {
            if let Some(source) = sources[index] {
                batch.add(Way::In, source.into(), self.receive.get(index))?;
            }
        }
        for (index, destination) in destinations.iter().enumerate() {
            if let Some(destination) = *destination {
                batch.add(Way::Out, destination.into(), self.send.get(index))?;
            }
        }
        batch.finish().await
    }
}
