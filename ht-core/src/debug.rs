//! What `{:?}` shows of the types whose fields are tables or raw memory.

use core::fmt::{Debug, Formatter, Result};

use crate::{Arena, Fixed, Platform, Stored, Tables, Transport, WindowHeap};

impl<P: Platform, T: Tables> Debug for Transport<P, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.debug_struct("Transport")
            .field("rank", &self.fabric().rank())
            .field("layout", self.fabric().layout())
            .finish_non_exhaustive()
    }
}

impl<const RANKS: usize, const FRAGMENTS: usize> Debug for Fixed<RANKS, FRAGMENTS> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "Fixed<{RANKS}, {FRAGMENTS}>")
    }
}

impl<const SIZE: usize> Debug for Arena<SIZE> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "Arena<{SIZE}>")
    }
}

impl Debug for Stored {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.debug_struct("Stored").finish_non_exhaustive()
    }
}

impl Debug for WindowHeap {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.debug_struct("WindowHeap").finish_non_exhaustive()
    }
}
