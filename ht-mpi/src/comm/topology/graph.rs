//! Graphs that every rank knows in full (MPI 5.0, section 8.5.3).

use ht_core::internal::{List, Store};

use crate::{Error, ErrorClass, Result};

/// The neighbours of every rank.
#[derive(Debug)]
pub struct Graph {
    /// For each rank, where its part of `edges` ends.
    ends: List<usize>,
    edges: List<u16>,
}

impl Graph {
    /// The graph with these lists of neighbours, which must fit in `ranks` ranks.
    #[doc(hidden)]
    pub fn new(
        store: Store,
        nodes: impl ExactSizeIterator<Item = impl IntoIterator<Item = usize>>,
        ranks: usize,
    ) -> Result<Self> {
        let size = nodes.len();
        if size > ranks {
            let cause = "the graph is larger than the communicator: its size";
            return Err(Error::argument(ErrorClass::Arg, cause, size));
        }
        let (mut ends, mut edges) = (List::with_capacity(store, size)?, List::new(store));
        for neighbours in nodes {
            for neighbour in neighbours {
                if neighbour >= size {
                    return Err(Error::argument(ErrorClass::Rank, "neighbour", neighbour));
                }
                edges.push(neighbour as u16)?;
            }
            ends.push(edges.len())?;
        }
        Ok(Self { ends, edges })
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.ends.len()
    }

    /// The neighbours of `rank`, in the order given.
    pub fn neighbors(&self, rank: usize) -> Result<impl ExactSizeIterator<Item = usize>> {
        let end = (self.ends.get(rank)).ok_or(Error::argument(ErrorClass::Rank, "rank", rank))?;
        let start = rank.checked_sub(1).map_or(0, |before| self.ends[before]);
        Ok(self.edges[start..*end].iter().map(|&edge| edge.into()))
    }

    /// The standard's `index` and `edges` arrays.
    #[doc(hidden)]
    pub fn arrays(&self) -> (&[usize], &[u16]) {
        (&self.ends, &self.edges)
    }
}
