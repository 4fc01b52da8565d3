//! Items in order, in a tree, so that each step takes logarithmic time.

use std::collections::BTreeMap;

use ht_core::internal::Store;

use crate::Result;

/// Items in order, some of which may be equal.
pub struct Sorted<T>(BTreeMap<T, usize>);

impl<T: Copy + Ord> Sorted<T> {
    /// With no items.
    pub const fn new(_: Store) -> Self {
        Self(BTreeMap::new())
    }

    /// How many different items it has.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Adds `item`.
    pub fn insert(&mut self, item: T) -> Result<()> {
        *self.0.entry(item).or_default() += 1;
        Ok(())
    }

    /// Takes out one `item`, if there is one.
    pub fn remove(&mut self, item: T) {
        match self.0.get_mut(&item) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.0.remove(&item),
        }
    }

    /// The last item that is not above `bound`.
    pub fn last_up_to(&self, bound: T) -> Option<T> {
        self.0.range(..=bound).next_back().map(|(&item, _)| item)
    }

    /// The first item that is not below `bound`.
    pub fn first_from(&self, bound: T) -> Option<T> {
        self.0.range(bound..).next().map(|(&item, _)| item)
    }
}
