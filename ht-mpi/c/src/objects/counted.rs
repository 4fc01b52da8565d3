//! Small objects that live on after the program frees them, for as long as others use them.

use ht_mpi::Result;

use crate::system::Locked;
use crate::table::{Kind, Table};

/// Values, each with a count of its users.
pub struct Counted<T> {
    kind: Kind,
    table: Table<(T, Locked<usize>)>,
}

impl<T: Copy> Counted<T> {
    pub const fn new(kind: Kind) -> Self {
        Self {
            kind,
            table: Table::new(),
        }
    }

    /// Stores a value with one user, and returns its number.
    pub fn insert(&self, value: T) -> Result<usize> {
        self.table.insert(self.kind, (value, Locked::new(1)))
    }

    pub fn get(&self, number: usize) -> Option<T> {
        self.table.get(number).map(|(value, _)| *value)
    }

    /// Adds a user. A number that is not here, such as a predefined one, is ignored.
    pub fn retain(&self, number: usize) {
        if let Some((_, users)) = self.table.get(number) {
            users.with(|users| *users += 1);
        }
    }

    /// Removes a user, and the value with its last.
    pub fn release(&self, number: usize) {
        let leave = |users: &mut usize| {
            *users -= 1;
            *users == 0
        };
        if (self.table.get(number)).is_some_and(|(_, users)| users.with(leave)) {
            // SAFETY: references into this table do not outlive these methods.
            unsafe { self.table.remove(self.kind, number) };
        }
    }
}
