//! The memory that a rank puts into a window.

use core::ptr::null_mut;

use ht_core::{Features, LINE};

use super::create::{any_has, in_region, share};
#[cfg(feature = "host")]
use super::paged::Part;
use super::service::{SERVING, Serving};
use crate::comm::Communicator;
use crate::engine::{Engine, Port};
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

/// The memory that one rank puts into a window.
#[derive(Clone, Copy)]
pub struct Backing {
    pub(super) flavor: Flavor,
    pub(super) base: *mut u8,
    pub(super) size: usize,
    pub(super) unit: usize,
    pub(super) owned: Option<usize>,
    pub(super) serving: Option<&'static Serving>,
    is_contiguous: bool,
    /// If it has one, `base` is null unless this rank allocated the whole.
    #[cfg(feature = "host")]
    pub(super) part: Option<Part>,
    #[cfg(feature = "host")]
    pub(super) padding: Option<u64>,
}

impl Backing {
    /// The program's own memory, which may lie in the region.
    #[inline]
    pub fn lent(base: *mut u8, size: usize, unit: usize) -> Self {
        Self {
            flavor: Flavor::Create,
            base,
            size,
            unit,
            owned: None,
            serving: Some(&SERVING),
            is_contiguous: false,
            #[cfg(feature = "host")]
            part: None,
            #[cfg(feature = "host")]
            padding: None,
        }
    }

    /// Nothing yet; displacements are addresses.
    #[inline]
    pub fn dynamic() -> Self {
        Self {
            flavor: Flavor::Dynamic,
            ..Self::lent(null_mut(), usize::MAX, 1)
        }
    }

    /// New window memory, with unspecified contents.
    pub fn allocate(engine: &Engine, size: usize, unit: usize) -> Result<Self> {
        let mut backing = Self {
            flavor: Flavor::Allocate,
            serving: Port::HAS_UPKEEP.then_some(&SERVING),
            ..Self::lent(null_mut(), size, unit)
        };
        if size != 0 {
            let (offset, base) = allocate(engine, size)?;
            (backing.owned, backing.base) = (Some(offset), base);
        }
        Ok(backing)
    }

    /// New window memory, full of zeroes.
    #[inline]
    pub fn zeroed(engine: &Engine, size: usize, unit: usize) -> Result<Self> {
        let (fabric, new) = (engine.fabric(), Self::allocate(engine, size, unit)?);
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

    /// As [`allocate`](Self::allocate), at a multiple of `align`, which is a power of two.
    #[inline]
    pub fn aligned(engine: &Engine, size: usize, unit: usize, align: usize) -> Result<Self> {
        if size == 0 || align <= LINE {
            return Self::allocate(engine, size, unit);
        }
        let roomy = Self::allocate(engine, size.saturating_add(align - LINE), unit)?;
        Ok(Self {
            base: roomy.base.map_addr(|at| at.next_multiple_of(align)),
            size,
            ..roomy
        })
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
            false => Ok(wish),
            true => Err(Error::new(
                ErrorClass::RmaShared,
                "a rank's region is not coherent, or is device memory",
            )),
        });
        // The ranks need not agree on the hint, so one that wants them apart decides.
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
        if sizes.iter().any(|&[_, apart]| apart != 0) {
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
        let whole = allocate(engine, total, unit);
        let owned = whole.ok().and_then(|whole| whole.owned);
        let offset_of = |whole: Self| engine.fabric().offset_of(whole.base, total).unwrap_or(0);
        let start = share(
            engine,
            comm,
            whole.map(|whole| [offset_of(whole) as u64]),
            false,
        )
        .inspect_err(|_| release(engine, owned, 0))?[owner][0];
        let offset = in_region(engine, start.saturating_add(position as u64), size)?;
        let mut backing = Self {
            flavor: Flavor::Shared,
            owned,
            serving: None,
            is_contiguous: true,
            ..Self::lent(null_mut(), size, unit)
        };
        match length {
            0 => {}
            #[cfg(feature = "host")]
            _ if is_paged => {
                let offset = offset - position;
                backing.base = whole?.base;
                backing.part = Some(Part {
                    offset,
                    length,
                    position,
                });
            }
            _ => backing.base = engine.fabric().region().pointer(offset, size),
        }
        Ok(backing)
    }

    /// Has the window refused if another rank gives a different `pattern` of padding.
    #[cfg(feature = "host")]
    pub fn with_padding(self, pattern: u64) -> Self {
        let padding = Some(pattern);
        Self { padding, ..self }
    }

    /// Whether each rank's memory follows that of the rank before it.
    pub fn is_contiguous(&self) -> bool {
        self.is_contiguous
    }

    /// The offset of the memory, if it is window memory.
    #[inline]
    pub(super) fn offset(&self, engine: &Engine) -> Option<usize> {
        #[cfg(feature = "host")]
        match self.part {
            Some(part) => return Some(part.offset + part.position),
            None if self.size == 0 && engine.fabric().pager().is_some() => return None,
            None => {}
        }
        engine.fabric().offset_of(self.base, self.size)
    }

    /// Where the memory starts, and the block to [`release`] if no window takes it.
    #[inline]
    pub fn into_parts(self) -> (*mut u8, Option<usize>) {
        (self.base, self.owned)
    }
}

/// Takes a block of this rank's window memory, and returns its offset and its address.
#[inline]
pub fn try_allocate(engine: &Engine, bytes: usize) -> ht_core::Result<(usize, *mut u8)> {
    let offset = engine.allocate_window(bytes)?;
    let start = engine.fabric().address(offset, bytes);
    Ok((
        offset,
        start.inspect_err(|_| release(engine, Some(offset), 0))?,
    ))
}

/// As [`try_allocate`], with an error for the program.
pub fn allocate(engine: &Engine, bytes: usize) -> Result<(usize, *mut u8)> {
    try_allocate(engine, bytes).map_err(|error| refusal(error, bytes))
}

/// Why this rank cannot have `bytes` of window memory.
#[inline(always)]
pub fn refusal(error: ht_core::Error, bytes: usize) -> Error {
    let cause = match error {
        #[cfg(feature = "host")]
        ht_core::Error::Full(ht_core::Capacity::Machine) => {
            "the machine, or the job's cgroup, has too little memory left: bytes"
        }
        #[cfg(feature = "host")]
        ht_core::Error::Full(ht_core::Capacity::AddressSpace) => {
            "window memory cannot be mapped (ulimit -v, vm.max_map_count): bytes"
        }
        #[cfg(feature = "host")]
        ht_core::Error::OutOfRange { .. } => return OUTSIDE,
        _ => "window memory (window_size) has no room: bytes",
    };
    Error::argument(ErrorClass::NoMem, cause, bytes)
}

pub(super) const OUTSIDE: Error = Error::new(
    ErrorClass::Intern,
    "a peer's part of the window is outside the region",
);

/// Frees a block, of which this rank may have changed `bytes` without publishing them.
pub fn release(engine: &Engine, block: Option<usize>, bytes: usize) {
    if let Some(offset) = block {
        // Changes left in a cache would be written over the next user of the memory.
        engine.fabric().publish(offset, bytes);
        // It fails only for an offset that it did not give out.
        _ = engine.free_window(offset);
    }
}
