//! Items in order, in a list, which takes less flash than a tree.

use ht_core::internal::{List, Store};

use crate::Result;

/// Items in order, some of which may be equal.
pub struct Sorted<T>(List<T>);

#[allow(missing_docs, reason = "as on a host")]
impl<T: Copy + Ord> Sorted<T> {
    pub const fn new(store: Store) -> Self {
        Self(List::new(store))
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
