//! Items in order. A host has a tree, so that each step takes logarithmic time, and a board has a
//! list, which takes less flash.

use ht_core::internal::Store;

use crate::Result;

/// Items in order, some of which may be equal.
pub struct Sorted<T>(
    #[cfg(feature = "host")] std::collections::BTreeMap<T, usize>,
    #[cfg(not(feature = "host"))] ht_core::internal::List<T>,
);

#[cfg(feature = "host")]
impl<T: Copy + Ord> Sorted<T> {
    /// With no items.
    pub const fn new(_: Store) -> Self {
        Self(std::collections::BTreeMap::new())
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

#[cfg(not(feature = "host"))]
#[allow(missing_docs, reason = "as on a host")]
impl<T: Copy + Ord> Sorted<T> {
    pub const fn new(store: Store) -> Self {
        Self(ht_core::internal::List::new(store))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    fn after(&self, bound: T) -> usize {
        self.0.partition_point(|&item| item <= bound)
    }

    pub fn insert(&mut self, item: T) -> Result<()> {
        Ok(self.0.insert(self.after(item), item)?)
    }

    pub fn remove(&mut self, item: T) {
        if let Ok(index) = self.0.binary_search(&item) {
            self.0.remove(index);
        }
    }

    pub fn last_up_to(&self, bound: T) -> Option<T> {
        self.0.get(self.after(bound).wrapping_sub(1)).copied()
    }

    pub fn first_from(&self, bound: T) -> Option<T> {
        let index = self.0.partition_point(|&item| item < bound);
        self.0.get(index).copied()
    }
}
