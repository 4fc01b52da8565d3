//! Small objects that live on after the program frees them, for as long as others use them.

use super::*;
use crate::table::Table;

/// Values, each with a count of its users.
pub struct Counted<T> {
    kind: Kind,
    table: Table<Locked<(T, usize)>>,
}

impl<T> Counted<T> {
    pub const fn new(kind: Kind) -> Self {
        Self {
            kind,
            table: Table::new(),
        }
    }

    /// Stores a value with one user, and returns its number.
    pub fn insert(&self, value: T) -> Result<usize> {
        self.table.insert(self.kind, Locked::new((value, 1)))
    }

    pub fn with<R>(&self, number: usize, body: impl FnOnce(&mut T) -> R) -> Option<R> {
        Some(self.table.get(number)?.with(|(value, _)| body(value)))
    }

    /// Adds a user. A number that is not here, such as a predefined one, is ignored.
    pub fn retain(&self, number: usize) {
        (self.table.get(number)).inspect(|entry| entry.with(|(_, users)| *users += 1));
    }

    /// Removes a user, and the value with its last.
    pub fn release(&self, number: usize) {
        let leave = |(_, users): &mut (T, usize)| {
            *users -= 1;
            *users == 0
        };
        if (self.table.get(number)).is_some_and(|entry| entry.with(leave)) {
            // SAFETY: references into this table do not outlive these methods.
            unsafe { self.table.remove(self.kind, number) };
        }
    }
}
