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

pub fn MPI_Abi_get_version(abi_major: Out<i32>, abi_minor: Out<i32>) -> Result<()> {
    abi_major.set(MPI_ABI_VERSION);
    abi_minor.set(MPI_ABI_SUBVERSION);
    Ok(())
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

/// The bytes of `.TRUE.` and `.FALSE.`.
fn booleans(size: usize) -> Result<[&'static [u8]; 2]> {
    match size {
        1 | 2 | 4 | 8 | 16 => Ok([&const { 1u128.to_le_bytes() }[..size], &[0; 16][..size]]),
        _ => Err(Error::argument(ErrorClass::Arg, "logical_size", size)),
    }
}

pub unsafe fn MPI_Abi_get_fortran_booleans(
    logical_size: usize,
    logical_true: *mut u8,
    logical_false: *mut u8,
    is_set: Out<i32>,
) -> Result<()> {
    for (start, bytes) in [logical_true, logical_false]
        .into_iter()
        .zip(booleans(logical_size)?)
    {
        // SAFETY: the program gave two logicals of this size.
        unsafe { logical(start, logical_size) }?.copy_from_slice(bytes);
    }
    is_set.set(1);
    Ok(())
}

pub unsafe fn MPI_Abi_set_fortran_booleans(
    logical_size: usize,
    logical_true: *mut u8,
    logical_false: *mut u8,
) -> Result<()> {
    for (start, ours) in [logical_true, logical_false]
        .into_iter()
        .zip(booleans(logical_size)?)
    {
        // SAFETY: the program gave two logicals of this size.
        if unsafe { logical(start, logical_size) }? != ours {
            return Err(Error::new(
                ErrorClass::Abi,
                "HT's .TRUE. is 1 and its .FALSE. is 0",
            ));
        }
    }
    Ok(())
}

/// # Safety
/// `start` is null or has `size` bytes.
unsafe fn logical<'a>(start: *mut u8, size: usize) -> Result<&'a mut [u8]> {
    let slice = core::ptr::slice_from_raw_parts_mut(start, size);
    // SAFETY: a logical has `size` bytes, and null is refused.
    unsafe { slice.as_mut() }.ok_or_else(|| null("the logical"))
}
