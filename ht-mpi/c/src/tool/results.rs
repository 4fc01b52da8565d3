//! How the tool interface takes and gives values. A null pointer leaves a result out.

use std::collections::BTreeMap;

use super::{Done, check_started};
use crate::arguments::{FromC, Span};
use crate::prelude::*;

pub fn give<T>(place: Option<Out<T>>, value: T) {
    place.inspect(|place| place.set(value));
}

/// The `index`th of `items`.
pub fn nth<T>(items: &[T], index: i32) -> Done<&T> {
    check_started()?;
    let found = usize::try_from(index).ok().and_then(|at| items.get(at));
    found.ok_or(Code(MPI_T_ERR_INVALID_INDEX))
}

/// An object with no keys, since HT takes no hints for tools.
pub fn give_empty_info(place: Option<Out<MPI_Info>>) -> Done {
    let give = |place| Info::hand_out(place, |_| Ok(())).or(Err(Code(MPI_T_ERR_MEMORY)));
    place.map_or(Ok(()), give)
}

/// Memory of the program's whose size the call's other arguments give.
pub struct Room<T>(*mut T);

impl<T> FromC<*mut T> for Room<T> {
    unsafe fn from_c(start: *mut T, _: &'static str) -> Result<Self> {
        Ok(Self(start))
    }
}

impl<T> FromC<*const T> for Room<T> {
    unsafe fn from_c(start: *const T, _: &'static str) -> Result<Self> {
        Ok(Self(start.cast_mut()))
    }
}

impl<T: Copy> Room<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// # Safety
    /// The standard has the program give room for so many `items`.
    pub unsafe fn fill(&self, items: &[T]) -> Done {
        if self.is_null() && !items.is_empty() {
            return Err(Code(MPI_T_ERR_INVALID));
        }
        // SAFETY: it is not null, and has that room.
        (0..items.len()).for_each(|at| unsafe { self.0.add(at).write_unaligned(items[at]) });
        Ok(())
    }
}

impl Room<u8> {
    /// # Safety
    /// The standard has the program give so many bytes.
    pub unsafe fn read<const N: usize>(&self) -> Done<[u8; N]> {
        // SAFETY: it is null, or has them.
        let bytes = unsafe { self.0.cast::<[u8; N]>().as_ref() };
        bytes.copied().ok_or(Code(MPI_T_ERR_INVALID))
    }

    /// # Safety
    /// The standard has the program give a string.
    pub unsafe fn read_text(&self) -> Done<&str> {
        // SAFETY: it is null, or that string.
        let bytes = unsafe { <&[u8]>::from_c(self.0.cast_const(), "buf") }.ok();
        (bytes.and_then(|bytes| str::from_utf8(bytes).ok())).ok_or(Code(MPI_T_ERR_INVALID))
    }
}

/// Room for a string whose length is passed by address.
pub struct Name<'a>(Option<OutString<'a>>);

impl FromC<Span<*mut u8>> for Name<'_> {
    unsafe fn from_c(span: Span<*mut u8>, name: &'static str) -> Result<Self> {
        // SAFETY: it is the same room.
        Ok(Self(unsafe { OutString::from_c(span, name) }.ok()))
    }
}

impl Name<'_> {
    /// Stores as much as fits and gives the length with its terminator: that of the whole, if the
    /// program has only asked for it (MPI 5.0, section 15.3.3).
    pub fn give(self, length: Option<Out<i32>>, text: &str) {
        let room = self
            .0
            .filter(|_| length.is_some_and(|length| length.get() > 0));
        give(
            length,
            room.map_or(text.len() as i32, |mut it| it.set(text)) + 1,
        );
    }
}

/// Objects by their handles. No handle is given out twice, so a stale one is always found out.
pub struct Handles<T>(pub BTreeMap<usize, T>);

impl<T> Handles<T> {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn add(&mut self, object: T, place: Option<Out<usize>>) -> Done {
        // The first ones are null and `MPI_T_PVAR_ALL_HANDLES`.
        static LAST: Locked<usize> = Locked::new(MPI_T_PVAR_ALL_HANDLES);
        check_started()?;
        let place = place.ok_or(Code(MPI_T_ERR_INVALID))?;
        let next = LAST.with(|last| last.checked_add(1).inspect(|&next| *last = next));
        place.set(next.ok_or(Code(MPI_T_ERR_OUT_OF_HANDLES))?);
        self.0.insert(place.get(), object);
        Ok(())
    }

    pub fn get(&mut self, handle: usize) -> Done<&mut T> {
        check_started()?;
        (self.0.get_mut(&handle)).ok_or(Code(MPI_T_ERR_INVALID_HANDLE))
    }

    pub fn remove(&mut self, handle: usize) -> Done<T> {
        check_started()?;
        (self.0.remove(&handle)).ok_or(Code(MPI_T_ERR_INVALID_HANDLE))
    }

    /// Removes the object, and makes the program's handle null.
    pub fn free(&mut self, place: Option<Out<usize>>) -> Done<T> {
        check_started()?;
        let place = place.ok_or(Code(MPI_T_ERR_INVALID))?;
        self.remove(place.get()).inspect(|_| place.set(0))
    }
}
