//! Memory that peers reach directly (MPI 5.0, section 9.2).

use core::alloc::Layout;
use core::ptr::NonNull;

use ht_core::Features;
use ht_mpi::internal::ops::window::{Sorted, release, room_for, try_allocate};

use crate::prelude::*;

pub const ALIGNMENT: &str = "mpi_minimum_memory_alignment";

/// Each block of window memory may take a mapping, and the kernel allows a process about 65,000.
/// So beside this many blocks, only [`LARGE`] ones are window memory.
const MANY: usize = 16 << 10;
const LARGE: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Block {
    start: NonNull<u8>,
    size: usize,
    align: usize,
    /// Its window memory, or `None` if it is in private storage.
    offset: Option<usize>,
}

/// The blocks that `MPI_Alloc_mem` gave out.
static BLOCKS: Locked<Sorted<Block>> = Locked::new(Sorted::new(STORE));

impl Block {
    /// Takes window memory if it can, or else private storage. `count` blocks are in use.
    fn take(layout: Layout, count: usize) -> Result<Self> {
        let (size, align) = (layout.size(), layout.align());
        let block = |start, offset| Self {
            start,
            size,
            align,
            offset,
        };
        // A program's own accesses could fault on device memory, so it gets none of that.
        let is_device = engine().fabric().features().has(Features::ALIGNED_ONLY);
        let shared = (!is_device && (count < MANY || size >= LARGE))
            .then(|| try_allocate(engine(), size, align));
        let taken = match shared {
            Some(Ok((offset, start))) => {
                NonNull::new(start).map(|start| block(start, Some(offset)))
            }
            #[cfg(not(target_os = "none"))]
            Some(Err(error @ ht_core::Error::Full(ht_core::Capacity::Machine))) => {
                return Err(ops::window::refusal(error, size));
            }
            _ => STORE.take(layout).map(|start| block(start, None)),
        };
        taken.ok_or(Error::argument(ErrorClass::NoMem, "size", size))
    }

    /// # Safety
    /// The block is not used again.
    unsafe fn give_back(self) {
        let Self { size, align, .. } = self;
        match self.offset {
            Some(_) => release(engine(), self.offset, room_for(size, align)),
            // SAFETY: it was taken with this layout, and the caller has done with it.
            None => unsafe {
                STORE.give_back(self.start, Layout::from_size_align_unchecked(size, align))
            },
        }
    }
}

/// The alignment that `info` asks for, if any.
pub fn alignment(info: Option<&Info>) -> Result<Option<usize>> {
    let parse = |text: &[u8]| str::from_utf8(text).ok()?.trim().parse::<usize>().ok();
    let checked = |align: Option<usize>| {
        (align.filter(|align| align.is_power_of_two())).ok_or(Error::new(
            ErrorClass::InfoValue,
            "mpi_minimum_memory_alignment is not a power of two",
        ))
    };
    (info.and_then(|info| info.get(ALIGNMENT, parse)))
        .map(checked)
        .transpose()
}

pub fn MPI_Alloc_mem(size: isize, info: Option<&Info>, baseptr: Out<*mut u8>) -> Result<()> {
    let align = alignment(info)?.unwrap_or(1).max(16);
    let bytes =
        usize::try_from(size).map_err(|_| Error::argument(ErrorClass::Size, "size", size))?;
    let layout = Layout::from_size_align(bytes.max(1), align)
        .map_err(|_| Error::argument(ErrorClass::NoMem, "size", size))?;
    BLOCKS.with(|blocks| {
        let block = Block::take(layout, blocks.count())?;
        // SAFETY: the program never gets it.
        (blocks.insert(block)).inspect_err(|_| unsafe { block.give_back() })?;
        baseptr.set(block.start.as_ptr());
        Ok(())
    })
}

pub fn MPI_Free_mem(base: *mut u8) -> Result<()> {
    let Some(start) = NonNull::new(base) else {
        return Ok(());
    };
    let least = Block {
        start,
        size: 0,
        align: 0,
        offset: None,
    };
    let block = BLOCKS.with(|blocks| {
        let found = blocks
            .first_from(least)
            .filter(|block| block.start == start);
        found.inspect(|&block| blocks.remove(block))
    });
    let not_live = Error::new(ErrorClass::Base, "it is not a live block of MPI_Alloc_mem");
    // SAFETY: the program has done with it.
    block
        .map(|block| unsafe { block.give_back() })
        .ok_or(not_live)
}
