//! The parts of making a window that are for Linux jobs, whose window memory is mapped on demand.

use ht_core::internal::{List, Store};

use super::backing::{Backing, refusal};
use super::create::{merge, patiently};
use super::{Fabric, Location};
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::{Error, ErrorClass, Result};

/// A rank's place in a contiguous shared window, all of which each rank maps in one piece.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// Of the whole.
    pub offset: usize,
    pub length: usize,
    /// Where this rank's memory starts in the whole.
    pub position: usize,
}

/// What this rank has mapped for one window, beside its own blocks.
pub(super) struct Mappings {
    starts: List<*mut u8>,
    /// The whole of a contiguous shared window, and its address.
    whole: Option<(Part, *mut u8)>,
    /// The backing's [`padding`](Backing::with_padding).
    padding: Option<u64>,
}

impl Mappings {
    pub fn new(store: Store, backing: &Backing) -> Self {
        Self {
            starts: List::new(store),
            whole: backing.part.map(|part| (part, backing.base)),
            padding: backing.padding,
        }
    }

    /// Where this rank's part of a contiguous shared window is, if it has one.
    pub fn map_whole(&mut self, fabric: &Fabric) -> Result<Option<*mut u8>> {
        let Some((part, mut start)) = self.whole else {
            return Ok(None);
        };
        // The rank that allocated it comes first, and has it mapped.
        if start.is_null() {
            start = self.map(fabric, part.offset, part.length)?;
            self.whole = Some((part, start));
        }
        Ok(Some(start.wrapping_add(part.position)))
    }

    /// Where a member's `size` bytes at `offset` are.
    pub fn memory(&mut self, fabric: &Fabric, offset: usize, size: usize) -> Result<*mut u8> {
        let in_whole = self.whole.and_then(|(part, start)| {
            let position = offset.checked_sub(part.offset)?;
            (size <= part.length.checked_sub(position)?).then(|| start.wrapping_add(position))
        });
        in_whole.map_or_else(|| self.map(fabric, offset, size), Ok)
    }

    /// A member's control block or outbox.
    pub fn block(&mut self, fabric: &Fabric, offset: usize, size: usize) -> Result<Location> {
        self.starts.reserve(1)?;
        // SAFETY: spots are used only by their window, which unmaps them as it ends.
        let block = unsafe { fabric.map_block(offset, size) };
        let block = block.map_err(|error| refusal(error, size))?;
        self.starts.push(block.pointer(0, 0))?;
        Ok(Location::start_of(block))
    }

    fn map(&mut self, fabric: &Fabric, offset: usize, size: usize) -> Result<*mut u8> {
        self.starts.reserve(1)?;
        let start = (fabric.map(offset, size)).map_err(|error| refusal(error, size))?;
        self.starts.push(start)?;
        Ok(start)
    }

    /// # Safety
    /// The window is not used again.
    pub unsafe fn unmap(&self, fabric: &Fabric) {
        // SAFETY: the caller's promise.
        (self.starts.iter()).for_each(|&start| unsafe { fabric.unmap(start) });
    }

    /// Fails on every rank unless all have `mapped` the window, and can share its elements;
    /// collective.
    pub fn agree(&self, engine: &Engine, comm: &Communicator, mapped: Result<()>) -> Result<()> {
        // A bit that is set in both of the last two words is one on which two ranks differ.
        let [ones, zeroes] = self.padding.map_or([0; 2], |padding| [padding, !padding]);
        let mut words = [mapped.is_err().into(), ones, zeroes];
        let merged = patiently(engine, || merge(engine, comm, &mut words));
        mapped.and(merged)?;
        match words {
            [failures, ..] if failures != 0 => Err(Error::new(
                ErrorClass::NoMem,
                "another rank cannot map the window",
            )),
            [_, ones, zeroes] if ones & zeroes != 0 => Err(Error::new(
                ErrorClass::Type,
                "the ranks differ in their element type, and one of the types has padding",
            )),
            _ => Ok(()),
        }
    }
}
