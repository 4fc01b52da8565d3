//! The keys of attributes, and their callbacks.

use core::mem::{replace, transmute};
use core::ptr::null_mut;

use super::Value;
use crate::objects::*;

use crate::error_codes::from_callback;
use crate::objects::counted::Counted;

/// The callbacks of all three kinds of object, whose handles are passed alike.
type CopyFunction =
    unsafe extern "C" fn(usize, i32, *mut u8, *mut u8, *mut *mut u8, *mut i32) -> i32;
type DeleteFunction = unsafe extern "C" fn(usize, i32, *mut u8, *mut u8) -> i32;

#[derive(Clone, Copy)]
pub struct Callbacks {
    /// A function, or the number that stands for a predefined one.
    pub copy: *const (),
    pub delete: *const (),
    pub extra_state: *mut u8,
    /// Whether they take and give integers, where C's take and give addresses.
    pub in_fortran: bool,
}

pub struct Keyval {
    kind: Kind,
    pub callbacks: Callbacks,
    is_freed: bool,
}

/// The users of one are its [`Key`]s, and the program until it frees it.
pub static KEYVALS: Counted<Keyval> = Counted::new(Kind::Keyval);

pub fn create(kind: Kind, callbacks: Callbacks) -> Result<i32> {
    let keyval = Keyval {
        kind,
        callbacks,
        is_freed: false,
    };
    Ok(KEYVALS.insert(keyval)? as i32)
}

/// A key that stays valid, also if the program frees it.
pub struct Key(i32);

impl Key {
    pub fn new(number: i32, kind: Kind) -> Result<Self> {
        KEYVALS.retain(number as usize);
        let key = Self(number);
        match KEYVALS.with(number as usize, |keyval| keyval.kind) {
            Some(its_kind) if its_kind == kind => Ok(key),
            Some(_) => Err(Error::new(
                ErrorClass::Keyval,
                "the key is for another kind of object",
            )),
            None => Err(Error::argument(ErrorClass::Keyval, "keyval", number)),
        }
    }

    pub fn number(&self) -> i32 {
        self.0
    }

    /// Ends the program's use of it. A second time changes nothing.
    pub fn free(self) {
        if KEYVALS.with(self.0 as usize, |it| replace(&mut it.is_freed, true)) == Some(false) {
            KEYVALS.release(self.0 as usize);
        }
    }

    fn callbacks(&self) -> Result<Callbacks> {
        let callbacks = KEYVALS.with(self.0 as usize, |keyval| keyval.callbacks);
        callbacks.ok_or(Error::argument(ErrorClass::Keyval, "keyval", self.0))
    }

    /// The value that a duplicate of `owner` is to have, if any.
    pub fn call_copy(&self, owner: usize, old: &Value) -> Result<Option<Value>> {
        let callbacks = self.callbacks()?;
        let (given, state) = (callbacks.argument(old), callbacks.extra_state);
        let (mut copied, mut wanted) = (null_mut(), 0);
        match callbacks.copy.addr() {
            MPI_NULL_COPY_FN => return Ok(None),
            MPI_DUP_FN => return old.duplicate().map(Some),
            // SAFETY: the program gave this function for this key.
            _ => from_callback(unsafe {
                let copy = transmute::<*const (), CopyFunction>(callbacks.copy);
                copy(owner, self.0, state, given, &mut copied, &mut wanted)
            })?,
        }
        let value = || match callbacks.in_fortran {
            true => Value::integer(copied),
            // The address of an integer would not outlive the old attribute.
            false if copied == given => old.duplicate(),
            false => Ok(Value::Address(copied)),
        };
        (wanted != 0).then(value).transpose()
    }

    pub fn call_delete(&self, owner: usize, value: &Value) -> Result<()> {
        let callbacks = self.callbacks()?;
        if callbacks.delete.is_null() {
            return Ok(());
        }
        let (given, state) = (callbacks.argument(value), callbacks.extra_state);
        // SAFETY: the program gave this function for this key.
        from_callback(unsafe {
            transmute::<*const (), DeleteFunction>(callbacks.delete)(owner, self.0, given, state)
        })
    }
}

impl Callbacks {
    fn argument(&self, value: &Value) -> *mut u8 {
        match self.in_fortran {
            true => value.in_fortran(),
            false => value.in_c(),
        }
    }
}

impl Clone for Key {
    fn clone(&self) -> Self {
        KEYVALS.retain(self.0 as usize);
        Self(self.0)
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        KEYVALS.release(self.0 as usize);
    }
}
