//! Checks C arguments and turns them into the types that implementations ask for.
//!
//! | In the table | An implementation may take |
//! |---|---|
//! | anything | the C value as it is: `i32`, `MPI_Comm`, `*const u8`, a callback |
//! | `int`, `Aint`, `Count`, `int\|Count` | `i64`; `usize`, which refuses negative values |
//! | `bool` | `bool` |
//! | a handle | `&Object`, which refuses null, freed and wrong-kind handles |
//! | `out T`, `inout T` | [`Out<T>`], which refuses null; `Option<Out<T>>` |
//! | `out int\|Count` and the like | [`OutCount`] |
//! | `T name[n]` | `&[T]`; [`Counts`] for integers of either width |
//! | `out T name[n]` | `&mut [T]`; `&[Cell<T>]`, also for an input, where the two may be one array |
//! | `T name[*]` | [`Array<T>`], [`CountArray`] |
//! | `string` | `&[u8]`, without the terminator; [`Text`] |
//! | `strings argv` | [`Strings`] |
//! | `out string` | [`OutString`] |

use core::cell::Cell;
use core::ffi::CStr;
use core::marker::PhantomData;
use core::slice;

use ht_mpi::{Error, ErrorClass, Result};

/// A type that can be made from the C argument `C`.
pub trait FromC<C>: Sized {
    /// `name` is the parameter's, for the error message.
    ///
    /// # Safety
    /// A pointer is null or as the standard describes it, for as long as the result is used.
    unsafe fn from_c(value: C, name: &'static str) -> Result<Self>;
}

impl<T> FromC<T> for T {
    #[inline]
    unsafe fn from_c(value: T, _: &'static str) -> Result<T> {
        Ok(value)
    }
}

impl FromC<i32> for bool {
    #[inline]
    unsafe fn from_c(value: i32, _: &'static str) -> Result<Self> {
        Ok(value != 0)
    }
}

/// The error for a null pointer where there must be an object.
#[cold]
pub fn null(name: &'static str) -> Error {
    Error::argument(ErrorClass::Arg, name, 0)
}

/// A count or size, which cannot be negative.
#[inline(always)]
pub fn non_negative(value: i64, name: &'static str) -> Result<usize> {
    // One word, which saves a small core code. An error leaves out a value that does not fit.
    usize::try_from(value).map_err(|_| negative(value.try_into().unwrap_or(isize::MIN), name))
}

#[cold]
fn negative(value: isize, name: &'static str) -> Error {
    // It ends in "count" or "counts". Four bytes tell, and need no `memcmp`.
    let is_count = matches!(name.as_bytes().last_chunk(), Some(b"ount" | b"unts"));
    let class = if is_count {
        ErrorClass::Count
    } else {
        ErrorClass::Arg
    };
    Error::argument(class, name, value)
}

/// A place for a result. Programs may pass one address for several, hence the `Cell`.
pub type Out<'a, T> = &'a Cell<T>;

/// A place for a status, or `MPI_STATUS_IGNORE`.
pub type StatusOut<'a> = Option<Out<'a, crate::abi::MPI_Status>>;

impl<T> FromC<*mut T> for Option<Out<'_, T>> {
    #[inline]
    unsafe fn from_c(pointer: *mut T, _: &'static str) -> Result<Self> {
        // SAFETY: it is null or points to a `T`, and a `Cell<T>` is laid out as one.
        Ok(unsafe { pointer.cast::<Cell<T>>().as_ref() })
    }
}

impl<T> FromC<*mut T> for Out<'_, T> {
    #[inline]
    unsafe fn from_c(pointer: *mut T, name: &'static str) -> Result<Self> {
        // SAFETY: it is the same pointer.
        unsafe { Option::<Self>::from_c(pointer, name) }?.ok_or_else(|| null(name))
    }
}

impl<T> FromC<*const T> for &T {
    #[inline]
    unsafe fn from_c(pointer: *const T, name: &'static str) -> Result<Self> {
        // SAFETY: it is null or points to a `T`.
        unsafe { pointer.as_ref() }.ok_or_else(|| null(name))
    }
}

/// A place for an integer whose width differs between a function's two forms.
#[derive(Clone, Copy)]
pub enum OutCount<'a> {
    Int(Out<'a, i32>),
    Aint(Out<'a, isize>),
    Count(Out<'a, i64>),
}

impl OutCount<'_> {
    pub fn get(self) -> i64 {
        match self {
            Self::Int(place) => place.get().into(),
            Self::Aint(place) => place.get() as i64,
            Self::Count(place) => place.get(),
        }
    }

    /// Stores `value`, or `MPI_UNDEFINED` if it does not fit.
    pub fn set(self, value: impl TryInto<i64>) {
        const UNDEFINED: i32 = crate::abi::MPI_UNDEFINED;
        let value = value.try_into().unwrap_or(UNDEFINED.into());
        match self {
            Self::Int(place) => place.set(value.try_into().unwrap_or(UNDEFINED)),
            Self::Aint(place) => place.set(value.try_into().unwrap_or(UNDEFINED as isize)),
            Self::Count(place) => place.set(value),
        }
    }
}

/// An array whose length is another argument.
pub struct Span<P> {
    start: P,
    len: usize,
}

impl<P> Span<P> {
    #[inline]
    pub fn new(start: P, len: impl Into<i64>, len_name: &'static str) -> Result<Self> {
        non_negative(len.into(), len_name).map(|len| Self { start, len })
    }
}

impl<T> FromC<Span<*const T>> for *const T {
    unsafe fn from_c(span: Span<*const T>, _: &'static str) -> Result<Self> {
        Ok(span.start)
    }
}

impl<T> FromC<Span<*mut T>> for *mut T {
    #[inline]
    unsafe fn from_c(span: Span<*mut T>, _: &'static str) -> Result<Self> {
        Ok(span.start)
    }
}

impl<T> FromC<Span<*const T>> for &[T] {
    #[inline]
    unsafe fn from_c(Span { start, len }: Span<*const T>, name: &'static str) -> Result<Self> {
        match len {
            0 => Ok(&[]),
            _ if start.is_null() => Err(null(name)),
            // SAFETY: the standard gives the array `len` elements.
            _ => Ok(unsafe { slice::from_raw_parts(start, len) }),
        }
    }
}

impl<T> FromC<Span<*mut T>> for &mut [T] {
    #[inline]
    unsafe fn from_c(Span { start, len }: Span<*mut T>, name: &'static str) -> Result<Self> {
        match len {
            0 => Ok(&mut []),
            _ if start.is_null() => Err(null(name)),
            // SAFETY: the standard gives the array `len` elements, which are this call's to write.
            _ => Ok(unsafe { slice::from_raw_parts_mut(start, len) }),
        }
    }
}

impl<T> FromC<Span<*const T>> for &[Cell<T>] {
    unsafe fn from_c(Span { start, len }: Span<*const T>, name: &'static str) -> Result<Self> {
        let start = start.cast::<Cell<T>>();
        // SAFETY: a `Cell<T>` is laid out as a `T`.
        unsafe { FromC::from_c(Span { start, len }, name) }
    }
}

impl<T> FromC<Span<*mut T>> for &[Cell<T>] {
    unsafe fn from_c(Span { start, len }: Span<*mut T>, name: &'static str) -> Result<Self> {
        let start = start.cast_const();
        // SAFETY: it is the same array.
        unsafe { FromC::from_c(Span { start, len }, name) }
    }
}

/// An array whose length the implementation works out. It is not checked until then, since many
/// such arguments matter only at the root.
#[derive(Clone, Copy)]
pub struct Array<T> {
    start: *const T,
    name: &'static str,
}

impl<T> FromC<*const T> for Array<T> {
    unsafe fn from_c(start: *const T, name: &'static str) -> Result<Self> {
        Ok(Self { start, name })
    }
}

impl<T> Array<T> {
    /// # Safety
    /// `len` is the length that the standard gives the argument, and `'a` ends with the call.
    pub unsafe fn take<'a>(self, len: usize) -> Result<&'a [T]> {
        let Self { start, name } = self;
        // SAFETY: with its length, the array is a `Span`.
        unsafe { FromC::from_c(Span { start, len }, name) }
    }
}

/// Integers whose width differs between a function's two forms.
#[derive(Clone, Copy)]
pub enum Counts<'a> {
    Int(&'a [i32]),
    Aint(&'a [isize]),
    Count(&'a [i64]),
}

impl Counts<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::Int(values) => values.len(),
            Self::Aint(values) => values.len(),
            Self::Count(values) => values.len(),
        }
    }

    pub fn get(self, index: usize) -> i64 {
        match self {
            Self::Int(values) => values[index].into(),
            Self::Aint(values) => values[index] as i64,
            Self::Count(values) => values[index],
        }
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = i64> + Clone {
        (0..self.len()).map(move |index| self.get(index))
    }
}

/// [`Counts`] whose length the implementation works out.
#[derive(Clone, Copy)]
pub enum CountArray {
    Int(Array<i32>),
    Aint(Array<isize>),
    Count(Array<i64>),
}

impl CountArray {
    /// # Safety
    /// As for [`Array::take`].
    pub unsafe fn take<'a>(self, len: usize) -> Result<Counts<'a>> {
        // SAFETY: only the width of the elements is looked at here.
        unsafe {
            match self {
                Self::Int(array) => array.take(len).map(Counts::Int),
                Self::Aint(array) => array.take(len).map(Counts::Aint),
                Self::Count(array) => array.take(len).map(Counts::Count),
            }
        }
    }
}

macro_rules! widths {
    ($($variant:ident $int:ty),*) => {$(
        impl FromC<$int> for usize {
            #[inline]
            unsafe fn from_c(value: $int, name: &'static str) -> Result<Self> {
                non_negative(value as i64, name)
            }
        }
        widths!(@wrap $variant: *mut $int => OutCount<'_>);
        widths!(@wrap $variant: Span<*const $int> => Counts<'_>);
        widths!(@wrap $variant: *const $int => CountArray);
    )*};
    (@wrap $variant:ident: $c:ty => $wrapper:ty) => {
        impl FromC<$c> for $wrapper {
            #[inline]
            unsafe fn from_c(value: $c, name: &'static str) -> Result<Self> {
                // SAFETY: the wrapper holds the same pointer.
                unsafe { FromC::from_c(value, name) }.map(Self::$variant)
            }
        }
    };
}

widths!(Int i32, Aint isize, Count i64);

impl FromC<i32> for i64 {
    #[inline]
    unsafe fn from_c(value: i32, _: &'static str) -> Result<Self> {
        Ok(value.into())
    }
}

impl FromC<isize> for i64 {
    #[inline]
    unsafe fn from_c(value: isize, _: &'static str) -> Result<Self> {
        Ok(value as i64)
    }
}

impl FromC<*const u8> for &[u8] {
    unsafe fn from_c(text: *const u8, name: &'static str) -> Result<Self> {
        if text.is_null() {
            return Err(null(name));
        }
        // SAFETY: the standard has a string end with a zero byte.
        Ok(unsafe { CStr::from_ptr(text.cast()) }.to_bytes())
    }
}

/// A string that is not checked until it is read, since it may matter only at the root.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    start: *const u8,
    name: &'static str,
    call: PhantomData<&'a [u8]>,
}

impl FromC<*const u8> for Text<'_> {
    unsafe fn from_c(start: *const u8, name: &'static str) -> Result<Self> {
        let call = PhantomData;
        Ok(Self { start, name, call })
    }
}

impl<'a> Text<'a> {
    /// Only where the argument matters.
    pub fn read(self) -> Result<&'a [u8]> {
        // SAFETY: there it is as `from_c` was promised.
        unsafe { FromC::from_c(self.start, self.name) }
    }
}

/// A command line, which ends after `argc` strings or at a null pointer.
pub struct Strings<'a>(&'a [*const u8]);

impl FromC<Span<*const *const u8>> for Strings<'_> {
    unsafe fn from_c(Span { start, len }: Span<*const *const u8>, _: &'static str) -> Result<Self> {
        // SAFETY: the array has `len` entries, or fewer and then a null pointer.
        let is_there = |&at: &usize| !start.is_null() && unsafe { !(*start.add(at)).is_null() };
        let len = (0..len).take_while(is_there).count();
        // SAFETY: so many have just been read.
        unsafe { FromC::from_c(Span { start, len }, "argv") }.map(Self)
    }
}

impl<'a> Iterator for Strings<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        // SAFETY: each entry is one of the program's strings.
        Some(unsafe { CStr::from_ptr(self.0.split_off_first()?.cast()) }.to_bytes())
    }
}

/// Room for a string and its terminator.
pub struct OutString<'a>(&'a mut [u8]);

impl FromC<Span<*mut u8>> for OutString<'_> {
    unsafe fn from_c(span: Span<*mut u8>, name: &'static str) -> Result<Self> {
        // SAFETY: the room is an array of bytes.
        unsafe { FromC::from_c(span, name) }.map(Self)
    }
}

impl OutString<'_> {
    /// Stores as much of `text` as fits, and returns that length.
    pub fn set(&mut self, text: impl AsRef<[u8]>) -> i32 {
        let Some(room) = self.0.len().checked_sub(1) else {
            return 0;
        };
        let len = room.min(text.as_ref().len());
        self.0[..len].copy_from_slice(&text.as_ref()[..len]);
        self.0[len] = 0;
        len as i32
    }
}
