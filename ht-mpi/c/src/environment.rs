//! Questions about the library and its surroundings (MPI 5.0, chapter 9).

use core::ptr::from_ref;

use crate::prelude::*;
use crate::{error_codes, system};

/// The value of an attribute that every communicator has.
pub fn attribute(key: i32) -> Option<*mut u8> {
    let value: *const i32 = match key {
        MPI_TAG_UB => const { &i32::MAX },
        MPI_IO => const { &MPI_ANY_SOURCE },
        MPI_HOST => const { &MPI_PROC_NULL },
        MPI_WTIME_IS_GLOBAL if engine().fabric().network().is_some() => const { &0 },
        MPI_WTIME_IS_GLOBAL => const { &(system::CLOCK_IS_GLOBAL as i32) },
        MPI_LASTUSEDCODE => error_codes::LAST_USED.as_ptr(),
        MPI_APPNUM => from_ref(&crate::runtime::running().program),
        MPI_UNIVERSE_SIZE => from_ref(&crate::runtime::running().universe_size),
        _ => return None,
    };
    Some(value.cast_mut().cast())
}

pub fn MPI_Get_version(version: Out<i32>, subversion: Out<i32>) {
    version.set(MPI_VERSION);
    subversion.set(MPI_SUBVERSION);
}

pub fn MPI_Get_library_version(mut version: OutString, resultlen: Out<i32>) {
    resultlen.set(version.set(concat!("HT ", env!("CARGO_PKG_VERSION"))));
}

pub fn MPI_Get_processor_name(mut name: OutString, resultlen: Out<i32>) {
    resultlen.set(system::with_processor_name(|text| name.set(text)));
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
