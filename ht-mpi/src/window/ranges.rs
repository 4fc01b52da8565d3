//! The addresses that a rank has opened to its peers' requests.

use ht_core::internal::Store;

use super::{Flavor, Sorted, Window};
use crate::buffer::BytesMut;
use crate::engine::Engine;
use crate::{Error, ErrorClass, Result};

/// Starts and lengths, in order and not overlapping.
pub(super) struct Ranges(Sorted<(usize, usize)>);

impl Ranges {
    pub const fn new(store: Store) -> Self {
        Self(Sorted::new(store))
    }

    /// Gives an empty set its one range.
    pub fn set(&mut self, start: usize, len: usize) -> Result<()> {
        self.0.insert((start, len))
    }

    fn insert(&mut self, start: usize, len: usize) -> Result<()> {
        let refuse = |reason| Err(Error::new(ErrorClass::RmaAttach, reason));
        let Some(end) = start.checked_add(len) else {
            return refuse("the memory wraps around the address space");
        };
        let before = self.0.last_up_to((start, len));
        let after = self.0.first_from((start, len));
        if before.is_some_and(|(other, len)| other + len > start)
            || after.is_some_and(|(other, _)| other < end)
        {
            return refuse("it overlaps memory that is attached");
        }
        (self.0.insert((start, len))).or_else(|_| refuse("there is no room to note it"))
    }

    /// Of several that start at `start`, all but the last are empty; that one goes.
    fn remove(&mut self, start: usize) -> Result<()> {
        let range = self.last_from(start).filter(|range| range.0 == start);
        let range = range.ok_or(Error::new(
            ErrorClass::Base,
            "no memory is attached at this address",
        ))?;
        self.0.remove(range);
        Ok(())
    }

    fn last_from(&self, address: usize) -> Option<(usize, usize)> {
        self.0.last_up_to((address, usize::MAX))
    }

    /// The memory at a peer's `address`, if `len` bytes of it are open.
    pub fn resolve(&self, address: u64, len: usize) -> Option<BytesMut<'_>> {
        let address = usize::try_from(address).ok()?;
        let (end, mut covered) = (address.checked_add(len)?, address);
        loop {
            let (start, size) = self.last_from(covered)?;
            let reached = start.wrapping_add(size);
            if reached >= end {
                let start = core::ptr::with_exposed_provenance_mut(address);
                // SAFETY: the ranges are a backing or attached memory, which stays open while they
                // are borrowed.
                return Some(unsafe { BytesMut::new(start, len) });
            }
            if reached <= covered {
                return None;
            }
            covered = reached;
        }
    }
}

impl Window {
    /// Opens memory to the peers of a dynamic window.
    ///
    /// # Safety
    /// As for [`Backing::lent`](super::Backing::lent), until it is detached.
    pub unsafe fn attach(&self, engine: &Engine, base: *mut u8, size: usize) -> Result<()> {
        self.change_ranges(engine, |ranges| {
            ranges.insert(base.expose_provenance(), size)
        })
    }

    /// Closes attached memory. No peer is using it once this returns.
    pub fn detach(&self, engine: &Engine, base: *const u8) -> Result<()> {
        self.change_ranges(engine, |ranges| ranges.remove(base.addr()))
    }

    fn change_ranges(
        &self,
        engine: &Engine,
        change: impl FnOnce(&mut Ranges) -> Result<()>,
    ) -> Result<()> {
        if self.0.flavor != Flavor::Dynamic {
            return Err(Error::new(
                ErrorClass::RmaFlavor,
                "the window is not dynamic",
            ));
        }
        change(&mut self.0.lock_ranges(engine.fabric()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::datatype::tests::STORE;

    #[test]
    fn an_access_may_cross_neighbours_but_no_gap() {
        let mut ranges = Ranges::new(STORE);
        for (start, len) in [(120, 10), (100, 10), (110, 0), (110, 5)] {
            ranges.insert(start, len).unwrap();
        }
        let open = |ranges: &Ranges, address, len| ranges.resolve(address, len).is_some();
        assert!(open(&ranges, 100, 15) && open(&ranges, 129, 1));
        for (address, len) in [
            (99, 2),
            (100, 16),
            (116, 1),
            (114, 7),
            (130, 1),
            (u64::MAX, 2),
        ] {
            assert!(!open(&ranges, address, len), "{len} bytes at {address}");
        }
        for (start, len) in [(95, 6), (114, 2), (120, 10), (90, 100), (usize::MAX, 2)] {
            assert_eq!(
                ranges.insert(start, len).unwrap_err().class(),
                ErrorClass::RmaAttach
            );
        }
        assert!(ranges.remove(101).is_err());
        ranges.remove(110).unwrap();
        assert!(open(&ranges, 100, 10) && !open(&ranges, 110, 1));
    }
}
