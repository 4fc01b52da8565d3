//! From handles to objects and back. [`handle!`] gives a kind of handle its object type.

use super::*;
use crate::table::{Table, is_predefined};

pub trait Handle: Copy + PartialEq + 'static {
    type Object;
    const KIND: Kind;
    const NULL: Self;
    /// The class of error for a handle that is not valid.
    const CLASS: ErrorClass;

    fn number(self) -> usize;
    fn from_number(number: usize) -> Self;
    fn table() -> &'static Table<Self::Object>;
    fn predefined(self) -> Option<&'static Self::Object>;

    /// The object. `name` is the parameter's, for the error message.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[cfg_attr(target_os = "none", inline(never))]
    fn object(self, name: &'static str) -> Result<&'static Self::Object> {
        (self.find()).ok_or_else(|| invalid(Self::CLASS, name, self.number(), self == Self::NULL))
    }

    #[inline(always)]
    fn find(self) -> Option<&'static Self::Object> {
        (self.predefined()).or_else(|| Self::table().get(self.number()))
    }

    /// A handle for a new object. A window, file or communicator starts with the standard's
    /// default error handler.
    #[inline(always)]
    fn create(object: Self::Object) -> Result<Self> {
        let handle = Self::from_number(Self::table().insert(Self::KIND, object)?);
        let handler: MPI_Errhandler = errhandlers::default_for(Self::KIND);
        if handler != MPI_ERRHANDLER_NULL {
            // SAFETY: no one else has seen the handle.
            let undo =
                |_: &Error| drop(unsafe { Self::table().remove(Self::KIND, handle.number()) });
            errhandlers::assign(handle.number(), handler).inspect_err(undo)?;
        }
        Ok(handle)
    }

    /// Deletes the object's attributes, sets the handle to null and returns the object.
    /// Predefined handles are refused.
    ///
    /// # Safety
    /// No reference to the object is used again.
    unsafe fn free(place: Out<Self>, name: &'static str) -> Result<Self::Object> {
        let handle = place.get();
        handle.object(name)?;
        let predefined = Error::new(Self::CLASS, "a predefined object cannot be freed");
        if is_predefined(handle.number()) {
            return Err(predefined);
        }
        if !matches!(Self::KIND, Kind::Info | Kind::Message | Kind::Op) {
            attributes::delete_all(handle.number())?;
            extras::forget(handle.number());
        }
        place.set(Self::NULL);
        // SAFETY: the callbacks have returned, and the caller keeps no reference.
        unsafe { Self::table().remove(Self::KIND, handle.number()) }
            .ok_or_else(|| invalid(Self::CLASS, name, handle.number(), false))
    }
}

#[cold]
#[cfg_attr(target_os = "none", inline(never))]
pub fn invalid(class: ErrorClass, name: &'static str, number: usize, is_null: bool) -> Error {
    match is_null {
        true => Error::new(class, "the null handle is not allowed here"),
        false if class == ErrorClass::Type && predefined::is_left_out(number) => {
            Error::argument(class, "not in HT_BUILD_DATATYPES: handle", number)
        }
        false => Error::argument(class, name, number),
    }
}

/// `handle!(MPI_Op => Op, Kind::Op, MPI_OP_NULL, ErrorClass::Op, predefined)`, where `predefined`
/// is a `fn(MPI_Op) -> Option<&'static Op>`. Implementations may then take an `&Op`, or an
/// `Option<&Op>` where the null handle is allowed.
macro_rules! handle {
    ($handle:ident => $object:ty, $kind:expr, $null:expr, $class:expr, $predefined:expr) => {
        impl $crate::objects::handle::Handle for $handle {
            type Object = $object;
            const KIND: $crate::table::Kind = $kind;
            const NULL: Self = $null;
            const CLASS: ht_mpi::ErrorClass = $class;

            #[inline]
            fn number(self) -> usize {
                self.0
            }

            #[inline]
            fn from_number(number: usize) -> Self {
                Self(number)
            }

            #[inline]
            fn table() -> &'static $crate::table::Table<$object> {
                // In a section of its own, the compiler does not merge it with the other kinds'.
                #[allow(unsafe_code)]
                #[cfg_attr(target_os = "none", unsafe(link_section = concat!(".bss.ht.", stringify!($handle))))]
                static TABLE: $crate::table::Table<$object> = $crate::table::Table::new();
                &TABLE
            }

            #[inline]
            fn predefined(self) -> Option<&'static $object> {
                ($predefined)(self)
            }
        }

        #[allow(unsafe_code)]
        impl $crate::arguments::FromC<$handle> for &$object {
            #[inline(always)]
            unsafe fn from_c(handle: $handle, name: &'static str) -> ht_mpi::Result<Self> {
                $crate::objects::handle::Handle::object(handle, name)
            }
        }

        #[allow(unsafe_code)]
        impl $crate::arguments::FromC<$handle> for Option<&$object> {
            #[inline]
            unsafe fn from_c(handle: $handle, name: &'static str) -> ht_mpi::Result<Self> {
                let object = || $crate::objects::handle::Handle::object(handle, name);
                (handle != $null).then(object).transpose()
            }
        }
    };
}

pub(crate) use handle;
