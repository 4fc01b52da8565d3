//! Giving a communicator a topology. Each call is collective, and ranks keep their order.

use crate::comm::{Dimension, Graph, Grid, Topology};
use crate::construct::Edge;
use crate::{Comm, Result, ops};

impl Comm<'_> {
    /// The topology, if there is one.
    pub fn topology(&self) -> Option<&Topology> {
        self.raw().topology()
    }

    /// The grid, or an error if the topology is not Cartesian.
    pub fn grid(&self) -> Result<&Grid> {
        self.raw().grid()
    }

    /// A Cartesian communicator. The ranks beyond the grid's size get none.
    ///
    /// ```
    /// use ht_mpi::Dimension;
    /// # ht_mpi::run_threads(6, |mpi| {
    /// let world = mpi.world();
    /// let tube = world.with_grid(&[Dimension::bounded(2), Dimension::periodic(3)])?.unwrap();
    /// let (left, right) = tube.grid()?.shift(tube.rank(), 1, 1)?;
    /// assert!(left.is_some() && right.is_some());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn with_grid(&self, dimensions: &[Dimension]) -> Result<Option<Self>> {
        self.make("MPI_Cart_create", |engine, raw| {
            let grid = Grid::new(engine.store(), dimensions.iter().copied(), raw.size())?;
            ops::cart_create(engine, raw, grid)
        })
    }

    /// The part of the grid through this rank that has only the dimensions to `keep`.
    pub fn sub_grid(&self, keep: &[bool]) -> Result<Self> {
        self.remake("MPI_Cart_sub", |engine, raw| {
            ops::cart_sub(engine, raw, keep)
        })
    }

    /// A graph, from every rank's list of neighbours. The ranks beyond the last list get none.
    pub fn with_graph(&self, neighbors: &[impl AsRef<[usize]>]) -> Result<Option<Self>> {
        self.make("MPI_Graph_create", |engine, raw| {
            let nodes = neighbors.iter().map(|list| list.as_ref().iter().copied());
            ops::graph_create(engine, raw, Graph::new(engine.store(), nodes, raw.size())?)
        })
    }

    /// A distributed graph without weights, from this rank's own neighbours, in buffer order.
    pub fn with_neighbors(&self, incoming: &[usize], outgoing: &[usize]) -> Result<Self> {
        self.remake("MPI_Dist_graph_create_adjacent", |engine, raw| {
            let [incoming, outgoing] =
                [incoming, outgoing].map(|ranks| ranks.iter().map(|&rank| (rank, 1)));
            ops::dist_graph_create_adjacent(engine, raw, incoming, outgoing, false)
        })
    }

    /// A distributed graph of all the edges that any rank gives. Each rank's neighbours are
    /// sorted by rank.
    pub fn with_edges(&self, edges: impl IntoIterator<Item = Edge>) -> Result<Self> {
        self.remake("MPI_Dist_graph_create", |engine, raw| {
            ops::dist_graph_create(engine, raw, edges.into_iter(), true)
        })
    }
}
