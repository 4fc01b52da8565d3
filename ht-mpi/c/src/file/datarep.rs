//! Data representations by name, and those that a program defines (MPI 5.0, section 14.5.3).

use std::boxed::Box;
use std::vec::Vec;

use ht_mpi::internal::datatype::Primitive;
use ht_mpi::internal::file::{Conversion, Representation};
use ht_mpi::internal::raw::{BytesMut, Elements, ElementsMut};

use crate::datatype::{MPI_Type_free, hand_out, named};
use crate::prelude::*;

/// The standard has no way to remove one.
static REGISTERED: Locked<Vec<Representation>> = Locked::new(Vec::new());

fn lookup(registered: &[Representation], name: &[u8]) -> Option<Representation> {
    // Fortran programs often write "NATIVE", which other MPIs accept.
    let standard = Representation::STANDARD
        .iter()
        .find(|known| known.name.eq_ignore_ascii_case(name));
    standard
        .or(registered.iter().find(|known| known.name == name))
        .copied()
}

pub fn find(name: &[u8]) -> Result<Representation> {
    let reason = "datarep is not native, internal, external32 or a registered name";
    (REGISTERED.with(|registered| lookup(registered, name.trim_ascii())))
        .ok_or(Error::new(ErrorClass::UnsupportedDatarep, reason))
}

/// A conversion function whose count is an `N`.
type Convert<N> =
    Option<unsafe extern "C" fn(*mut u8, MPI_Datatype, N, *mut u8, i64, *mut u8) -> i32>;

struct Callbacks<N> {
    read: Convert<N>,
    write: Convert<N>,
    extent: unsafe extern "C" fn(MPI_Datatype, *mut isize, *mut u8) -> i32,
    extra_state: *mut u8,
}

// SAFETY: the state is the program's, which MPI lets any of its threads use.
unsafe impl<N> Sync for Callbacks<N> {}

fn succeeded(code: i32) -> Result<()> {
    match code {
        MPI_SUCCESS => Ok(()),
        _ => Err(Error::argument(
            ErrorClass::Conversion,
            "the representation's function failed: code",
            code,
        )),
    }
}

impl<N: TryFrom<usize>> Callbacks<N> {
    /// Calls `function`, or `native` if there is none.
    fn convert(
        &self,
        function: Convert<N>,
        data: Elements<'_>,
        scalars: usize,
        file: &mut [u8],
        native: impl FnOnce(BytesMut<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some(function) = function else {
            if data.datatype().bytes_of_scalars(scalars) != Some(file.len()) {
                return Err(Error::new(
                    ErrorClass::Conversion,
                    "MPI_CONVERSION_FN_NULL needs native extents",
                ));
            }
            return native(BytesMut::of(file));
        };
        let count = N::try_from(scalars).map_err(|_| {
            Error::argument(
                ErrorClass::ValueTooLarge,
                "use MPI_Register_datarep_c: count",
                scalars,
            )
        })?;
        let handle = core::cell::Cell::new(hand_out(data.datatype())?);
        // SAFETY: the program registered this function for buffers like these. Only its function
        // for reading, which gets writable elements, may write them.
        let code = unsafe {
            function(
                data.base().cast_mut(),
                handle.get(),
                count,
                file.as_mut_ptr(),
                0,
                self.extra_state,
            )
        };
        // This fails, harmlessly, for a predefined type.
        let _ = MPI_Type_free(&handle);
        succeeded(code)
    }
}

impl<N: TryFrom<usize>> Conversion for Callbacks<N> {
    fn size(&self, scalar: Primitive) -> Result<usize> {
        let mut extent = 0;
        // SAFETY: the program gave this function.
        succeeded(unsafe { (self.extent)(named(scalar), &mut extent, self.extra_state) })?;
        match extent {
            1.. => Ok(extent as usize),
            _ => Err(Error::argument(
                ErrorClass::Conversion,
                "the extent in the file",
                extent,
            )),
        }
    }

    fn write(&self, data: Elements<'_>, scalars: usize, file: &mut [u8]) -> Result<()> {
        let native = |file: BytesMut<'_>| data.buffer().map(|data| data.pack(0, file));
        self.convert(self.write, data, scalars, file, native)
    }

    fn read(&self, data: ElementsMut<'_>, scalars: usize, file: &mut [u8]) -> Result<()> {
        let native = |file: BytesMut<'_>| data.buffer().map(|data| data.unpack(0, *file));
        self.convert(self.read, *data, scalars, file, native)
    }
}

macro_rules! register {
    ($(fn $name:ident: $count:ty;)*) => {$(
        pub fn $name(name: &[u8], read: Convert<$count>, write: Convert<$count>, extent: MPI_Datarep_extent_function, extra_state: *mut u8) -> Result<()> {
            let extent = extent.ok_or_else(|| null("dtype_file_extent_fn"))?;
            register(name.trim_ascii(), Box::new(Callbacks { read, write, extent, extra_state }))
        }
    )*};
}

register! {
    fn MPI_Register_datarep: i32;
    fn MPI_Register_datarep_c: i64;
}

fn register(name: &[u8], conversion: Box<dyn Conversion>) -> Result<()> {
    if !(1..MPI_MAX_DATAREP_STRING as usize).contains(&name.len()) {
        return Err(Error::argument(
            ErrorClass::Arg,
            "the length of datarep",
            name.len(),
        ));
    }
    REGISTERED.with(|registered| {
        if lookup(registered, name).is_some() {
            return Err(Error::new(ErrorClass::DupDatarep, "datarep is taken"));
        }
        registered.push(Representation {
            name: name.to_vec().leak(),
            conversion: Some(Box::leak(conversion)),
        });
        Ok(())
    })
}
