//! The memory that a rank puts into a window.

use core::ptr::null_mut;

use ht_core::{Features, LINE, Platform};

use super::create::{any_has, in_region, share};
use super::service::{SERVING, Serving};
use crate::comm::Communicator;
use crate::engine::{Engine, Port};
use crate::shm::{Mappings, refusal};
use crate::{Error, ErrorClass, Result};

/// How a window got its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// From the program.
    Create,
    /// From each rank's window memory.
    Allocate,
    /// From window memory that every rank can load from and store to.
    Shared,
    /// By [`Window::attach`](super::Window::attach).
    Dynamic,
}

/// The memory that one rank puts into a window. It proves that peers may use that memory until the
/// window is freed.
pub struct Backing {
    pub(super) flavor: Flavor,
    pub(super) base: *mut u8,
    pub(super) size: usize,
    pub(super) unit: usize,
    pub(super) owned: Option<usize>,
    pub(super) serving: Option<&'static Serving>,
    is_contiguous: bool,
    pub(super) mappings: Mappings,
}

impl Backing {
    /// The program's own memory, which may lie in the region.
    ///
    /// # Safety
    /// It stays valid until the window is freed, and no reference points into it while peers may
    /// use it.
    #[inline]
    pub unsafe fn lent(base: *mut u8, size: usize, unit: usize) -> Self {
        Self {
            base,
            serving: Some(&SERVING),
            ..Self::unplaced(Flavor::Create, size, unit)
        }
    }

    #[inline(always)]
    fn unplaced(flavor: Flavor, size: usize, unit: usize) -> Self {
        Self {
            flavor,
            base: null_mut(),
            size,
            unit,
            owned: None,
            serving: None,
            is_contiguous: false,
            mappings: Mappings::default(),
        }
    }

    /// Nothing yet; displacements are addresses.
    #[inline]
    pub fn dynamic() -> Self {
        Self {
            serving: Some(&SERVING),
            ..Self::unplaced(Flavor::Dynamic, usize::MAX, 1)
        }
    }

    /// New window memory with unspecified contents, at a multiple of `align`, a power of two.
    #[inline(always)]
    pub fn allocate(engine: &Engine, size: usize, unit: usize, align: usize) -> Result<Self> {
        let mut backing = Self::unplaced(Flavor::Allocate, size, unit);
        backing.serving = (Port::HAS_UPKEEP || Port::has_capabilities()).then_some(&SERVING);
        if size != 0 {
            let (offset, start) = allocate(engine, room_for(size, align))?;
            (backing.owned, backing.base) = (Some(offset), aligned(start, align));
        }
        Ok(backing)
    }

    /// New window memory, full of zeroes.
    #[inline]
    pub fn zeroed(engine: &Engine, size: usize, unit: usize) -> Result<Self> {
        let (fabric, new) = (engine.fabric(), Self::allocate(engine, size, unit, 1)?);
        let Some(offset) = new.owned else {
            return Ok(new);
        };
        // SAFETY: no one else knows of the block yet, and it is whole lines.
        unsafe {
            if let Some(pager) = fabric.pager() {
                if !pager.discard(offset, size) {
                    new.base.write_bytes(0, size);
                }
            } else if fabric.features().has(Features::ALIGNED_ONLY) {
                let words = new.base.cast::<u32>();
                (0..size.div_ceil(4)).for_each(|word| words.add(word).write_volatile(0));
            } else {
                new.base.write_bytes(0, size);
            }
        }
        Ok(new)
    }

    /// New window memory that all ranks of `comm` reach with loads and stores; collective.
    /// `wish` is a size and a unit. If `contiguous`, each rank's part follows that of the rank
    /// before it, and one rank makes them all with its `allocate`. No other rank touches them before
    /// the window is made, so the owner may free them if that fails.
    pub fn shared(
        engine: &Engine,
        comm: &Communicator,
        wish: Result<(usize, usize)>,
        contiguous: bool,
        allocate: impl FnOnce(&Engine, usize, usize) -> Result<Self>,
    ) -> Result<Self> {
        let wish = wish.and_then(|wish| match any_has(engine, comm, Port::SPECIAL_MEMORY) {
            false if comm.spans_machines(engine) => Err(Error::new(
                ErrorClass::RmaShared,
                "the ranks are on several machines; split them with MPI_COMM_TYPE_SHARED",
            )),
            false => Ok(wish),
            true => Err(Error::new(
                ErrorClass::RmaShared,
                "a rank's region is not coherent, or is device memory",
            )),
        });
        // The ranks need not agree on the hint, so one that wants them separate decides.
        let sizes = share(
            engine,
            comm,
            wish.map(|(size, _)| [size as u64, (!contiguous).into()]),
            false,
        )?;
        let (size, unit) = wish?;
        let shared = |backing| Self {
            flavor: Flavor::Shared,
            ..backing
        };
        if sizes.iter().any(|&[_, separate]| separate != 0) {
            return allocate(engine, size, unit).map(shared);
        }
        let sum = |ranks: usize| {
            let total =
                (sizes[..ranks].iter()).fold(0u64, |sum, &[size, _]| sum.saturating_add(size));
            usize::try_from(total).unwrap_or(usize::MAX)
        };
        // The alignment is for the first rank with memory. Only that one knows its own addresses.
        let has_memory = |&[size, _]: &[u64; 2]| size != 0;
        let is_paged = engine.fabric().pager().is_some();
        let first = is_paged.then(|| sizes.iter().position(has_memory));
        let owner = first.flatten().unwrap_or(0);
        let (length, position) = (sum(comm.size()), sum(comm.rank()));
        let total = if comm.rank() == owner { length } else { 0 };
        let whole = allocate(engine, total, unit).map(Self::into_parts);
        let (allocated, owned) = whole.unwrap_or((null_mut(), None));
        let offset =
            whole.map(|_| [engine.fabric().offset_of(allocated, total).unwrap_or(0) as u64]);
        let start =
            share(engine, comm, offset, false).inspect_err(|_| release(engine, owned, 0))?;
        let offset = in_region(engine, (comm.peer(owner), start[owner][0]), length)?;
        let mut backing = Self::unplaced(Flavor::Shared, size, unit);
        let start = match length {
            0 => null_mut(),
            _ if is_paged => (backing.mappings).map_whole(
                engine,
                (comm.peer(owner), offset),
                length,
                allocated,
            )?,
            _ => engine.fabric().region().pointer(offset, length),
        };
        Ok(Self {
            base: start.wrapping_add(position),
            owned,
            is_contiguous: true,
            ..backing
        })
    }

    /// Whether each rank's memory follows that of the rank before it.
    pub fn is_contiguous(&self) -> bool {
        self.is_contiguous
    }

    /// The offset of the memory, if it is window memory.
    #[inline]
    pub(super) fn offset(&self, engine: &Engine) -> Option<usize> {
        let fabric = engine.fabric();
        match self.mappings.offset_in_whole(self.base) {
            None if self.size != 0 || fabric.pager().is_none() => {
                fabric.offset_of(self.base, self.size)
            }
            offset => offset,
        }
    }

    /// Where the memory starts, and the block to [`release`] if no window takes it.
    #[inline]
    pub fn into_parts(self) -> (*mut u8, Option<usize>) {
        (self.base, self.owned)
    }
}

/// The size of a block that holds `size` bytes at a multiple of `align`. Blocks start on lines.
#[inline(always)]
pub fn room_for(size: usize, align: usize) -> usize {
    size.saturating_add(align.saturating_sub(LINE))
}

#[inline(always)]
fn aligned(block: *mut u8, align: usize) -> *mut u8 {
    block.map_addr(|at| at.next_multiple_of(align))
}

/// Takes a block of this rank's window memory, and returns its offset and its first address that
/// is a multiple of `align`.
#[inline]
pub fn try_allocate(
    engine: &Engine,
    size: usize,
    align: usize,
) -> ht_core::Result<(usize, *mut u8)> {
    let room = room_for(size, align);
    let offset = engine.allocate_window(room)?;
    let start = (engine.fabric().address(offset, room))
        .inspect_err(|_| release(engine, Some(offset), 0))?;
    Ok((offset, aligned(start, align)))
}

/// As [`try_allocate`] for a block on a line, with an error for the program.
pub(super) fn allocate(engine: &Engine, bytes: usize) -> Result<(usize, *mut u8)> {
    try_allocate(engine, bytes, 1).map_err(|error| refusal(error, bytes))
}

/// Frees a block, of which this rank may have changed `bytes` without publishing them.
pub fn release(engine: &Engine, block: Option<usize>, bytes: usize) {
    if let Some(offset) = block {
        // Changes left in a cache would be written over the next user of the memory.
        engine.fabric().publish(offset, bytes);
        // It fails only for an offset that it did not give out.
        _ = engine.free_window(offset);
    }
}
