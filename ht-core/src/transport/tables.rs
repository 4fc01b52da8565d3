//! Where a transport keeps its private tables.

use super::{Endpoint, FragmentRecord};
use crate::storage::{Full, List, Store};
use crate::{Layout, Result};

/// The private tables of a [`Transport`](super::Transport): [`Fixed`] or [`Stored`].
pub trait Tables: Columns {}

impl<T: Columns> Tables for T {}

/// Not exported, so that no other crate can implement [`Tables`].
pub trait Columns {
    fn columns(&self) -> (&[Endpoint], &[FragmentRecord]);
    fn columns_mut(&mut self) -> (&mut [Endpoint], &mut [FragmentRecord]);
}

/// Tables inside the transport itself, for up to `RANKS` ranks and `FRAGMENTS` fragments.
pub struct Fixed<const RANKS: usize, const FRAGMENTS: usize> {
    endpoints: [Endpoint; RANKS],
    fragments: [FragmentRecord; FRAGMENTS],
}

impl<const RANKS: usize, const FRAGMENTS: usize> Default for Fixed<RANKS, FRAGMENTS> {
    #[inline]
    fn default() -> Self {
        const {
            Self {
                endpoints: [Endpoint::NEW; RANKS],
                fragments: [FragmentRecord::NEW; FRAGMENTS],
            }
        }
    }
}

/// Tables in a [`Store`], sized at run time.
pub struct Stored {
    endpoints: List<Endpoint>,
    fragments: List<FragmentRecord>,
}

impl Stored {
    /// Tables that fit `layout`.
    pub fn new(store: Store, layout: &Layout) -> Result<Self> {
        let mut tables = Self::empty(store);
        tables.fill(layout)?;
        Ok(tables)
    }

    #[inline(always)]
    pub(crate) const fn empty(store: Store) -> Self {
        Self {
            endpoints: List::new(store),
            fragments: List::new(store),
        }
    }

    /// Adds places for guests, up to so many in all.
    #[cfg(not(target_os = "none"))]
    pub(super) fn grow(&mut self, places: usize) -> core::result::Result<(), Full> {
        let missing = places.saturating_sub(self.endpoints.len());
        self.endpoints.push_copies(missing, &Endpoint::NEW)
    }

    #[inline(always)]
    pub(super) fn fill(&mut self, layout: &Layout) -> core::result::Result<(), Full> {
        (self.endpoints).set_to_copies(layout.ranks(), &Endpoint::NEW)?;
        (self.fragments).set_to_copies(layout.fragment_count, &FragmentRecord::NEW)
    }
}

impl<const RANKS: usize, const FRAGMENTS: usize> Columns for Fixed<RANKS, FRAGMENTS> {
    #[inline(always)]
    fn columns(&self) -> (&[Endpoint], &[FragmentRecord]) {
        (&self.endpoints, &self.fragments)
    }

    #[inline(always)]
    fn columns_mut(&mut self) -> (&mut [Endpoint], &mut [FragmentRecord]) {
        (&mut self.endpoints, &mut self.fragments)
    }
}

impl Columns for Stored {
    #[inline(always)]
    fn columns(&self) -> (&[Endpoint], &[FragmentRecord]) {
        (&self.endpoints, &self.fragments)
    }

    #[inline(always)]
    fn columns_mut(&mut self) -> (&mut [Endpoint], &mut [FragmentRecord]) {
        (&mut self.endpoints, &mut self.fragments)
    }
}
