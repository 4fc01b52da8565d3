//! The memory that a rank puts into a window.

use core::ptr::null_mut;

use super::create::{any_has, in_region, share};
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
            base: null_mut(),
            size,
            unit,
            owned: None,
            serving: Port::HAS_UPKEEP.then_some(&SERVING),
        };
        if size != 0 {
            let offset = allocate(engine, size)?;
            backing.base = engine.fabric().region().pointer(offset, size);
            backing.owned = Some(offset);
        }
        Ok(backing)
    }

    /// New window memory that all ranks of `comm` reach with loads and stores; collective.
    /// `wish` is a size and a unit. If `contiguous`, each rank's part follows that of the rank
    /// before it, and all of them count against the window memory of rank 0.
    pub fn shared(
        engine: &Engine,
        comm: &Communicator,
        wish: Result<(usize, usize)>,
        contiguous: bool,
    ) -> Result<Self> {
        let wish = wish.and_then(|wish| match any_has(engine, comm, Port::DELICATE) {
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
        )?;
        let (size, unit) = wish?;
        let shared = |backing| Self {
            flavor: Flavor::Shared,
            ..backing
        };
        if sizes.iter().any(|&[_, apart]| apart != 0) {
            return Self::allocate(engine, size, unit).map(shared);
        }
        let sum = |ranks: usize| {
            let total =
                (sizes[..ranks].iter()).fold(0u64, |sum, &[size, _]| sum.saturating_add(size));
            usize::try_from(total).unwrap_or(usize::MAX)
        };
        let total = if comm.rank() == 0 {
            sum(comm.size())
        } else {
            0
        };
        let whole = Self::allocate(engine, total, unit);
        let owned = whole.ok().and_then(|whole| whole.owned);
        let start = share(engine, comm, whole.map(|_| [owned.unwrap_or(0) as u64]))
            .inspect_err(|_| release(engine, owned, 0))?[0][0];
        let offset = in_region(engine, start.saturating_add(sum(comm.rank()) as u64), size)?;
        let base = match sum(comm.size()) {
            0 => null_mut(),
            _ => engine.fabric().region().pointer(offset, size),
        };
        Ok(Self {
            flavor: Flavor::Shared,
            base,
            size,
            unit,
            owned,
            serving: None,
        })
    }

    /// Where the memory starts.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.base
    }
}

/// Takes a block of this rank's window memory, and returns its offset in the region.
pub fn allocate(engine: &Engine, bytes: usize) -> Result<usize> {
    engine.allocate_window(bytes).map_err(|_| {
        Error::argument(
            ErrorClass::NoMem,
            "window memory (window_size) has no room: bytes",
            bytes,
        )
    })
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
