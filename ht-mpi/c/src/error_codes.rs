//! Error codes and their texts, the program's own included (MPI 5.0, sections 9.4 and 9.5).
//!
//! The library's codes are the classes themselves, since many programs compare the two.

use core::sync::atomic::{AtomicI32, Ordering::Relaxed};

use ht_core::internal::List;
use ht_mpi::{Error, ErrorClass, Result};

use crate::abi::*;
use crate::arguments::{Out, OutString};
use crate::system::{Locked, STORE, latest};

// The causes of errors whose value is the code to return.
const FROM_CALLBACK: &str = "the code from the program's callback";
const FROM_PROGRAM: &str = "the program's errorcode";

fn with_code(cause: &'static str, code: i32) -> Error {
    let class = class_of(code).ok().and_then(ErrorClass::from_code);
    Error::argument(class.unwrap_or(ErrorClass::Other), cause, code)
}

/// Passes on the code that a program's callback returned.
pub fn from_callback(code: i32) -> Result<()> {
    match code {
        MPI_SUCCESS => Ok(()),
        _ => Err(with_code(FROM_CALLBACK, code)),
    }
}

/// The error for which the program calls a handler.
pub fn from_program(code: i32) -> Error {
    with_code(FROM_PROGRAM, code)
}

fn code_of(error: &Error) -> i32 {
    match (error.cause(), error.value()) {
        (FROM_CALLBACK | FROM_PROGRAM, Some(code)) => code as i32,
        _ => error.class().code(),
    }
}

/// The code for `error`, whose details `MPI_Error_string` will give on this thread.
pub fn record(error: &Error) -> i32 {
    let code = code_of(error);
    if code == error.class().code() {
        latest::record(error);
    }
    code
}

/// The string that the program has added for the code of `error`.
pub fn added_text(error: &Error) -> Option<List<u8>> {
    let copy = |text: &List<u8>| List::collect(STORE, text.iter().copied()).ok();
    with_added(code_of(error), |added| {
        Ok(added.text.as_ref().and_then(copy))
    })
    .ok()?
}

/// A class or code that the program added.
struct Added {
    class: i32,
    text: Option<List<u8>>,
    /// For a class: how many codes it has.
    codes: usize,
}

/// From `MPI_ERR_LASTCODE + 1` on.
static ADDED: Locked<List<Option<Added>>> = Locked::new(List::new(STORE));

/// The value of the attribute `MPI_LASTUSEDCODE`.
pub static LAST_USED: AtomicI32 = AtomicI32::new(MPI_ERR_LASTCODE);

fn place_of(code: i32) -> usize {
    code.wrapping_sub(MPI_ERR_LASTCODE + 1) as usize
}

fn with_added<R>(code: i32, body: impl FnOnce(&mut Added) -> Result<R>) -> Result<R> {
    ADDED.with(|all| match all.get_mut(place_of(code)) {
        Some(Some(added)) => body(added),
        _ => Err(Error::argument(ErrorClass::Arg, "errorcode", code)),
    })
}

/// Adds a code of `class`, or else a class.
fn add(class: Option<i32>) -> Result<i32> {
    ADDED.with(|all| {
        let code = MPI_ERR_LASTCODE + 1 + all.len() as i32;
        all.push(Some(Added {
            class: class.unwrap_or(code),
            text: None,
            codes: 0,
        }))?;
        if let Some(Some(class)) = class.and_then(|class| all.get_mut(place_of(class))) {
            class.codes += 1;
        }
        LAST_USED.store(code, Relaxed);
        Ok(code)
    })
}

fn remove(code: i32, is_class: bool) -> Result<()> {
    let refuse = |why| Err(Error::new(ErrorClass::Arg, why));
    let class = with_added(code, |added| match added {
        Added { text: Some(_), .. } => refuse("its string must be removed first"),
        _ if (added.class == code) != is_class => refuse("a class and a code were mixed up"),
        Added { codes: 1.., .. } => refuse("the codes of the class must be removed first"),
        _ => Ok(added.class),
    })?;
    ADDED.with(|all| {
        all[place_of(code)] = None;
        if let Some(Some(class)) = all.get_mut(place_of(class)) {
            class.codes -= 1;
        }
        while all.last().is_some_and(Option::is_none) {
            all.pop();
        }
        LAST_USED.store(MPI_ERR_LASTCODE + all.len() as i32, Relaxed);
    });
    Ok(())
}

/// The text of a code that is its own class and that the standard defines.
fn predefined_text(code: i32) -> Option<&'static str> {
    match code {
        MPI_SUCCESS => Some("no error"),
        MPI_ERR_LASTCODE => Some("the last predefined error code"),
        MPI_T_ERR_CANNOT_INIT..=MPI_T_ERR_PVAR_NO_ATOMIC => Some("error in the tool interface"),
        _ => ErrorClass::from_code(code).map(ErrorClass::meaning),
    }
}

fn class_of(code: i32) -> Result<i32> {
    match predefined_text(code) {
        Some(_) => Ok(code),
        None => with_added(code, |added| Ok(added.class)),
    }
}

pub fn MPI_Error_class(errorcode: i32, errorclass: Out<i32>) -> Result<()> {
    class_of(errorcode).map(|class| errorclass.set(class))
}

pub fn MPI_Error_string(errorcode: i32, mut string: OutString, resultlen: Out<i32>) -> Result<()> {
    if let Some(text) = latest::describe(errorcode) {
        resultlen.set(string.set(text));
        return Ok(());
    }
    resultlen.set(match predefined_text(errorcode) {
        Some(text) => string.set(text),
        None => with_added(errorcode, |added| {
            Ok(string.set(added.text.as_deref().unwrap_or(b"")))
        })?,
    });
    Ok(())
}

pub fn MPI_Add_error_class(errorclass: Out<i32>) -> Result<()> {
    add(None).map(|class| errorclass.set(class))
}

pub fn MPI_Add_error_code(errorclass: i32, errorcode: Out<i32>) -> Result<()> {
    if class_of(errorclass) != Ok(errorclass) {
        return Err(Error::argument(ErrorClass::Arg, "errorclass", errorclass));
    }
    add(Some(errorclass)).map(|code| errorcode.set(code))
}

pub fn MPI_Add_error_string(errorcode: i32, string: &[u8]) -> Result<()> {
    if string.len() >= MPI_MAX_ERROR_STRING as usize {
        return Err(Error::argument(
            ErrorClass::Arg,
            "the string's length",
            string.len(),
        ));
    }
    with_added(errorcode, |added| {
        added.text = Some(List::collect(STORE, string.iter().copied())?);
        Ok(())
    })
}

pub fn MPI_Remove_error_string(errorcode: i32) -> Result<()> {
    let absent = Error::new(ErrorClass::Arg, "the code has no string");
    with_added(errorcode, |added| added.text.take().map(drop).ok_or(absent))
}

pub fn MPI_Remove_error_code(errorcode: i32) -> Result<()> {
    remove(errorcode, false)
}

pub fn MPI_Remove_error_class(errorclass: i32) -> Result<()> {
    remove(errorclass, true)
}
