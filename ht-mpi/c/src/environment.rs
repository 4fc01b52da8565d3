//! Questions about the library and its surroundings, and memory (MPI 5.0, chapter 9).

use core::alloc::Layout;
use core::ptr::{NonNull, from_ref};

use crate::prelude::*;
use crate::{error_codes, system};

/// The value of an attribute that every communicator has.
pub fn attribute(key: i32) -> Option<*mut u8> {
    let value: *const i32 = match key {
        MPI_TAG_UB => const { &i32::MAX },
        MPI_IO => const { &MPI_ANY_SOURCE },
        MPI_HOST => const { &MPI_PROC_NULL },
        MPI_WTIME_IS_GLOBAL => const { &(cfg!(feature = "host") as i32) },
        MPI_LASTUSEDCODE => error_codes::LAST_USED.as_ptr(),
        MPI_APPNUM => from_ref(&crate::runtime::running().program),
        MPI_UNIVERSE_SIZE => from_ref(&crate::runtime::running().ranks),
        _ => return None,
    };
    Some(value.cast_mut().cast())
}

pub fn MPI_Get_version(version: Out<i32>, subversion: Out<i32>) -> Result<()> {
    version.set(MPI_VERSION);
    subversion.set(MPI_SUBVERSION);
    Ok(())
}

pub fn MPI_Get_library_version(mut version: OutString, resultlen: Out<i32>) -> Result<()> {
    resultlen.set(version.set(concat!("HT ", env!("CARGO_PKG_VERSION"))));
    Ok(())
}

pub fn MPI_Get_processor_name(mut name: OutString, resultlen: Out<i32>) -> Result<()> {
    resultlen.set(system::with_processor_name(|text| name.set(text)));
    Ok(())
}

/// HT knows of no resource to which a rank is restricted, so the object has no keys.
pub fn MPI_Get_hw_resource_info(hw_info: Out<MPI_Info>) -> Result<()> {
    Info::hand_out(hw_info, |_| Ok(()))
}

pub fn MPI_Wtime() -> f64 {
    system::now().as_secs_f64()
}

pub fn MPI_Wtick() -> f64 {
    system::TICK.as_secs_f64()
}

/// The blocks that `MPI_Alloc_mem` gave out, in order of address.
static BLOCKS: Locked<List<(NonNull<u8>, Layout)>> = Locked::new(List::new(STORE));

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
        let start = STORE.take(layout).ok_or(too_large)?;
        baseptr.set(start.as_ptr());
        let place = blocks.partition_point(|&(other, _)| other < start);
        Ok(blocks.insert(place, (start, layout))?)
    })
}

pub fn MPI_Free_mem(base: *mut u8) -> Result<()> {
    let Some(start) = NonNull::new(base) else {
        return Ok(());
    };
    let (_, layout) = BLOCKS
        .with(|blocks| {
            let place = blocks.binary_search_by_key(&start, |&(start, _)| start);
            place.map(|place| blocks.remove(place))
        })
        .map_err(|_| Error::new(ErrorClass::Base, "it is not a live block of MPI_Alloc_mem"))?;
    // SAFETY: it was taken with this layout, and the program has done with it.
    unsafe { STORE.give_back(start, layout) };
    Ok(())
}

/// No process was started by `MPI_Comm_spawn`.
pub fn MPI_Comm_get_parent(parent: Out<MPI_Comm>) -> Result<()> {
    parent.set(MPI_COMM_NULL);
    Ok(())
}
