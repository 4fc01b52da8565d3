//! Which ranks of a communicator are neighbours (MPI 5.0, chapter 8).

mod balance;
mod graph;
mod grid;

use ht_core::internal::{List, Store};

pub use balance::balance_dimensions;
pub use graph::Graph;
pub use grid::{Dimension, Grid};

use crate::{Error, ErrorClass, Result};

/// A communicator's grid, graph or distributed graph, as one rank sees it.
pub struct Topology {
    shape: Shape,
    /// The sources, and for a distributed graph then the destinations.
    neighbours: List<Option<u16>>,
}

enum Shape {
    Grid(Grid),
    Graph(Graph),
    Distributed {
        sources: usize,
        /// One for each neighbour.
        weights: Option<List<u32>>,
    },
}

impl Topology {
    pub(crate) fn of_grid(store: Store, grid: Grid, rank: usize) -> Result<Self> {
        let neighbours = grid.neighbors(rank).map(|rank| Some(rank? as u16));
        Ok(Self {
            neighbours: List::collect(store, neighbours)?,
            shape: Shape::Grid(grid),
        })
    }

    pub(crate) fn of_graph(store: Store, graph: Graph, rank: usize) -> Result<Self> {
        let neighbours = graph.neighbors(rank)?.map(|rank| Some(rank as u16));
        Ok(Self {
            neighbours: List::collect(store, neighbours)?,
            shape: Shape::Graph(graph),
        })
    }

    /// A rank's part of a distributed graph of `size` ranks, from pairs of rank and weight.
    pub(crate) fn distributed(
        store: Store,
        size: usize,
        sources: impl Iterator<Item = (usize, u32)>,
        destinations: impl Iterator<Item = (usize, u32)>,
        weighted: bool,
    ) -> Result<Self> {
        let (mut neighbours, mut weights) = (List::new(store), List::new(store));
        let mut source_count = 0;
        for (rank, weight) in sources.inspect(|_| source_count += 1).chain(destinations) {
            if rank >= size {
                return Err(Error::argument(ErrorClass::Rank, "neighbour", rank));
            }
            neighbours.push(Some(rank as u16))?;
            weights.extend(weighted.then_some(weight))?;
        }
        let shape = Shape::Distributed {
            sources: source_count,
            weights: weighted.then_some(weights),
        };
        Ok(Self { shape, neighbours })
    }

    /// The grid, if the topology is Cartesian.
    pub fn grid(&self) -> Option<&Grid> {
        match &self.shape {
            Shape::Grid(grid) => Some(grid),
            _ => None,
        }
    }

    /// The graph, if every rank was given all of it.
    pub fn graph(&self) -> Option<&Graph> {
        match &self.shape {
            Shape::Graph(graph) => Some(graph),
            _ => None,
        }
    }

    /// The ranks that this one receives from in a neighbourhood collective, in buffer order.
    ///
    /// A grid has two for each dimension, the lower first, and `None` beyond an edge.
    pub fn incoming(&self) -> impl ExactSizeIterator<Item = Option<usize>> + Clone {
        self.sources().iter().map(|rank| rank.map(usize::from))
    }

    /// The ranks that this one sends to in a neighbourhood collective, in buffer order.
    pub fn outgoing(&self) -> impl ExactSizeIterator<Item = Option<usize>> + Clone {
        self.destinations().iter().map(|rank| rank.map(usize::from))
    }

    /// The weights of the incoming and of the outgoing edges of a weighted distributed graph.
    pub fn weights(&self) -> Option<(&[u32], &[u32])> {
        match &self.shape {
            Shape::Distributed { sources, weights } => Some(weights.as_ref()?.split_at(*sources)),
            _ => None,
        }
    }

    pub(crate) fn sources(&self) -> &[Option<u16>] {
        match self.shape {
            Shape::Distributed { sources, .. } => &self.neighbours[..sources],
            _ => &self.neighbours,
        }
    }

    pub(crate) fn destinations(&self) -> &[Option<u16>] {
        match self.shape {
            Shape::Distributed { sources, .. } => &self.neighbours[sources..],
            _ => &self.neighbours,
        }
    }

    /// What to flip in the indices of the sources, to get the order in which their blocks are sent.
    /// In a short periodic dimension both neighbours are one rank. What it sends downwards, which
    /// it does first, comes from above.
    #[inline]
    pub(crate) fn matching_flip(&self) -> usize {
        self.grid().is_some().into()
    }
}
