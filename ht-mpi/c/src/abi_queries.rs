//! Questions about the ABI (MPI 5.0, chapter 20).
//!
//! The Fortran types are fixed at gfortran's defaults. A binding may state those, but no others.

use crate::prelude::*;

const FORTRAN_SIZES: [(&str, usize); 4] = [
    ("mpi_logical_size", 4),
    ("mpi_integer_size", 4),
    ("mpi_real_size", 4),
    ("mpi_double_precision_size", 8),
];

macro_rules! supported {
    ($($name:ident)*) => { [$(concat!("mpi_", stringify!($name), "_supported")),*] };
}

const FORTRAN_OPTIONS: [&str; 19] = supported! {
    logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 integer8 integer16
    real2 real4 real8 real16 complex4 complex8 complex16 complex32 double_complex
};

pub fn MPI_Abi_get_version(abi_major: Out<i32>, abi_minor: Out<i32>) {
    abi_major.set(MPI_ABI_VERSION);
    abi_minor.set(MPI_ABI_SUBVERSION);
}

pub fn MPI_Abi_get_info(info: Out<MPI_Info>) -> Result<()> {
    Info::hand_out(info, |info| {
        info.set_number("mpi_aint_size", size_of::<isize>())?;
        info.set_number("mpi_count_size", size_of::<i64>())?;
        info.set_number("mpi_offset_size", size_of::<i64>())
    })
}

pub fn MPI_Abi_get_fortran_info(info: Out<MPI_Info>) -> Result<()> {
    Info::hand_out(info, |info| {
        (FORTRAN_SIZES.iter()).try_for_each(|&(key, size)| info.set_number(key, size))?;
        FORTRAN_OPTIONS
            .iter()
            .try_for_each(|key| info.set(key, "true"))
    })
}

pub fn MPI_Abi_set_fortran_info(info: &Info) -> Result<()> {
    for (key, size) in FORTRAN_SIZES {
        let mut ours = itoa::Buffer::new();
        if info.get(key, |theirs| theirs != ours.format(size).as_bytes()) == Some(true) {
            return Err(Error::argument(ErrorClass::Abi, key, size));
        }
    }
    Ok(())
}

/// The places of the program's `.TRUE.` and `.FALSE.`, each with the bytes that HT gives it.
fn booleans(size: usize, places: [*mut u8; 2]) -> Result<[(*mut u8, &'static [u8]); 2]> {
    let ours: [&[u8; 16]; 2] = [&const { 1u128.to_le_bytes() }, &[0; 16]];
    match size {
        1 | 2 | 4 | 8 | 16 if places.iter().any(|place| place.is_null()) => {
            Err(null("the logical"))
        }
        1 | 2 | 4 | 8 | 16 => Ok([0, 1].map(|at| (places[at], &ours[at][..size]))),
        _ => Err(Error::argument(ErrorClass::Arg, "logical_size", size)),
    }
}

pub unsafe fn MPI_Abi_get_fortran_booleans(
    logical_size: usize,
    logical_true: *mut u8,
    logical_false: *mut u8,
    is_set: Out<i32>,
) -> Result<()> {
    for (place, ours) in booleans(logical_size, [logical_true, logical_false])? {
        // SAFETY: the program gave two logicals of this size.
        unsafe { place.copy_from(ours.as_ptr(), logical_size) };
    }
    is_set.set(1);
    Ok(())
}

pub unsafe fn MPI_Abi_set_fortran_booleans(
    logical_size: usize,
    logical_true: *mut u8,
    logical_false: *mut u8,
) -> Result<()> {
    for (place, ours) in booleans(logical_size, [logical_true, logical_false])? {
        // SAFETY: the program gave two logicals of this size.
        if unsafe { core::slice::from_raw_parts(place, logical_size) } != ours {
            let cause = "HT's .TRUE. is 1 and its .FALSE. is 0";
            return Err(Error::new(ErrorClass::Abi, cause));
        }
    }
    Ok(())
}
