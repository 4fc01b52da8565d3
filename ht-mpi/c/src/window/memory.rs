//! Memory that peers reach directly (MPI 5.0, section 9.2).

use core::alloc::Layout;
use core::ptr::NonNull;

use ht_core::{Features, LINE};
use ht_mpi::internal::window::raw::{allocate, release};

use crate::prelude::*;
use crate::runtime::engine;

struct Block {
    start: NonNull<u8>,
    layout: Layout,
    /// Its window memory, or `None` if it is in private storage.
    offset: Option<usize>,
}

/// The blocks that `MPI_Alloc_mem` gave out, in order of address.
static BLOCKS: Locked<List<Block>> = Locked::new(List::new(STORE));

impl Block {
    /// A program's own accesses could fault on device memory, so it gets none of that.
    fn in_region(layout: Layout) -> Option<Self> {
        let fabric = engine().fabric();
        if fabric.features().has(Features::ALIGNED_ONLY) {
            return None;
        }
        let bytes = Self::room_for(layout);
        let offset = allocate(engine(), bytes).ok()?;
        let start = fabric.region().pointer(offset, bytes);
        let start = NonNull::new(start.map_addr(|at| at.next_multiple_of(layout.align())))?;
        Some(Self {
            start,
            layout,
            offset: Some(offset),
        })
    }

    fn in_storage(layout: Layout) -> Option<Self> {
        Some(Self {
            start: STORE.take(layout)?,
            layout,
            offset: None,
        })
    }

    /// Window memory is aligned to lines only.
    fn room_for(layout: Layout) -> usize {
        layout.size() + layout.align().saturating_sub(LINE)
    }
}

pub fn MPI_Alloc_mem(size: isize, info: Option<&Info>, baseptr: Out<*mut u8>) -> Result<()> {
    let parse = |text: &[u8]| str::from_utf8(text).ok()?.trim().parse::<usize>().ok();
    let alignment = info.and_then(|info| info.get("mpi_minimum_memory_alignment", parse));
    let alignment =
        (alignment.unwrap_or(Some(1)).filter(|a| a.is_power_of_two())).ok_or(Error::new(
            ErrorClass::InfoValue,
            "mpi_minimum_memory_alignment is not a power of two",
        ))?;
    let bytes =
        usize::try_from(size).map_err(|_| Error::argument(ErrorClass::Size, "size", size))?;
    let too_large = Error::argument(ErrorClass::NoMem, "size", size);
    let layout = Layout::from_size_align(bytes.max(1), alignment.max(16)).map_err(|_| too_large)?;
    BLOCKS.with(|blocks| {
        blocks.reserve(1)?;
        let block = Block::in_region(layout)
            .or_else(|| Block::in_storage(layout))
            .ok_or(too_large)?;
        baseptr.set(block.start.as_ptr());
        let place = blocks.partition_point(|other| other.start < block.start);
        Ok(blocks.insert(place, block)?)
    })
}

pub fn MPI_Free_mem(base: *mut u8) -> Result<()> {
    let Some(start) = NonNull::new(base) else {
        return Ok(());
    };
    let Block { layout, offset, .. } = BLOCKS
        .with(|blocks| {
            let place = blocks.binary_search_by_key(&start, |block| block.start);
            place.map(|place| blocks.remove(place))
        })
        .map_err(|_| Error::new(ErrorClass::Base, "it is not a live block of MPI_Alloc_mem"))?;
    match offset {
        Some(_) => release(engine(), offset, Block::room_for(layout)),
        // SAFETY: it was taken with this layout, and the program has done with it.
        None => unsafe { STORE.give_back(start, layout) },
    }
    Ok(())
}
