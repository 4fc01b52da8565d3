//! Values that a program caches on communicators, datatypes and windows (MPI 5.0, section 7.7).

use core::mem::transmute;
use core::ptr::null_mut;

use crate::counted::Counted;
use crate::error_codes::from_callback;
use crate::extras;
use crate::prelude::*;

/// The callbacks of all three kinds of object, whose handles are passed alike.
type CopyFunction =
    unsafe extern "C" fn(usize, i32, *mut u8, *mut u8, *mut *mut u8, *mut i32) -> i32;
type DeleteFunction = unsafe extern "C" fn(usize, i32, *mut u8, *mut u8) -> i32;

#[derive(Clone, Copy)]
struct Keyval {
    kind: Kind,
    /// A function, or the number that stands for a predefined one.
    copy: *const (),
    delete: *const (),
    extra_state: *mut u8,
}

#[derive(Clone, Copy)]
pub struct Attribute {
    key: i32,
    value: *mut u8,
}

static KEYVALS: Counted<Keyval> = Counted::new(Kind::Keyval);

fn keyval(key: i32) -> Result<Keyval> {
    (KEYVALS.get(key as usize)).ok_or(Error::argument(ErrorClass::Keyval, "keyval", key))
}

fn check_key(key: i32, kind: Kind) -> Result<()> {
    match keyval(key)?.kind == kind {
        true => Ok(()),
        false => Err(Error::new(
            ErrorClass::Keyval,
            "the key is for another kind of object",
        )),
    }
}

fn lookup(owner: usize, key: i32) -> Option<Attribute> {
    extras::find(owner, |extras| {
        extras.attributes.iter().copied().find(|a| a.key == key)
    })
}

fn add(owner: usize, attribute: Attribute) -> Result<()> {
    extras::update(owner, |extras| Ok(extras.attributes.push(attribute)?))?;
    KEYVALS.retain(attribute.key as usize);
    crate::runtime::note_belongings();
    Ok(())
}

/// Calls the key's delete function, and drops the attribute if that succeeds.
fn delete(owner: usize, Attribute { key, value }: Attribute) -> Result<()> {
    let keyval = keyval(key)?;
    if !keyval.delete.is_null() {
        // SAFETY: the program gave this function for this key.
        from_callback(unsafe {
            transmute::<*const (), DeleteFunction>(keyval.delete)(
                owner,
                key,
                value,
                keyval.extra_state,
            )
        })?;
    }
    let removed = extras::find(owner, |extras| {
        let place = extras.attributes.iter().rposition(|a| a.key == key)?;
        Some(extras.attributes.remove(place))
    });
    if removed.is_some() {
        KEYVALS.release(key as usize);
    }
    Ok(())
}

/// Deletes an object's attributes, the newest first.
pub fn delete_all(owner: usize) -> Result<()> {
    while let Some(attribute) = extras::find(owner, |extras| extras.attributes.last().copied()) {
        delete(owner, attribute)?;
    }
    Ok(())
}

/// Gives the duplicate `to` the attributes that the copy functions of `from` ask for.
pub fn copy<H: Handle>(from: H, to: H) -> Result<()> {
    let snapshot =
        |extras: &mut extras::Extras| Some(List::collect(STORE, extras.attributes.iter().copied()));
    let Some(attributes) = extras::find(from.number(), snapshot).transpose()? else {
        return Ok(());
    };
    for &Attribute { key, value: old } in attributes.iter() {
        let Keyval {
            copy, extra_state, ..
        } = keyval(key)?;
        let (mut value, mut wanted) = (null_mut(), 0);
        match copy.addr() {
            MPI_NULL_COPY_FN => {}
            MPI_DUP_FN => (value, wanted) = (old, 1),
            // SAFETY: the program gave this function for this key.
            _ => from_callback(unsafe {
                let copy = transmute::<*const (), CopyFunction>(copy);
                copy(
                    from.number(),
                    key,
                    extra_state,
                    old,
                    &mut value,
                    &mut wanted,
                )
            })?,
        }
        if wanted != 0 {
            add(to.number(), Attribute { key, value })?;
        }
    }
    Ok(())
}

fn unset<H: Handle>(owner: H, key: i32) -> Result<()> {
    owner.object("the object")?;
    check_key(key, H::KIND)?;
    lookup(owner.number(), key).map_or(Ok(()), |old| delete(owner.number(), old))
}

fn set<H: Handle>(owner: H, key: i32, value: *mut u8) -> Result<()> {
    unset(owner, key)?;
    add(owner.number(), Attribute { key, value })
}

/// `predefined` answers for the keys that the standard defines on this kind of object.
fn get<H: Handle>(
    owner: H,
    key: i32,
    (value, flag): (Out<*mut u8>, Out<i32>),
    predefined: fn(&H::Object, i32) -> Option<*mut u8>,
) -> Result<()> {
    let mut found = predefined(owner.object("the object")?, key);
    if found.is_none() {
        check_key(key, H::KIND)?;
        found = lookup(owner.number(), key).map(|attribute| attribute.value);
    }
    flag.set(found.is_some().into());
    value.set(found.unwrap_or(value.get()));
    Ok(())
}

/// The five functions of one kind of object.
macro_rules! functions {
    ($handle:ident, $copy:ident, $delete:ident, $predefined:expr,
     fn $create:ident, fn $free:ident, fn $set:ident, fn $get:ident, fn $unset:ident) => {
        pub fn $create(
            copy: $copy,
            delete: $delete,
            key: Out<i32>,
            extra_state: *mut u8,
        ) -> Result<()> {
            let keyval = Keyval {
                kind: $handle::KIND,
                copy: copy.map_or(core::ptr::null(), |function| function as *const ()),
                delete: delete.map_or(core::ptr::null(), |function| function as *const ()),
                extra_state,
            };
            KEYVALS.insert(keyval).map(|number| key.set(number as i32))
        }

        pub fn $free(key: Out<i32>) -> Result<()> {
            check_key(key.get(), $handle::KIND)?;
            KEYVALS.release(key.replace(MPI_KEYVAL_INVALID) as usize);
            Ok(())
        }

        pub fn $set(owner: $handle, key: i32, value: *mut u8) -> Result<()> {
            set(owner, key, value)
        }

        pub fn $get(owner: $handle, key: i32, value: Out<*mut u8>, flag: Out<i32>) -> Result<()> {
            get(owner, key, (value, flag), $predefined)
        }

        pub fn $unset(owner: $handle, key: i32) -> Result<()> {
            unset(owner, key)
        }
    };
}

functions! {
    MPI_Comm, MPI_Comm_copy_attr_function, MPI_Comm_delete_attr_function,
    |_, key| crate::environment::attribute(key),
    fn MPI_Comm_create_keyval, fn MPI_Comm_free_keyval,
    fn MPI_Comm_set_attr, fn MPI_Comm_get_attr, fn MPI_Comm_delete_attr
}

functions! {
    MPI_Comm, MPI_Copy_function, MPI_Delete_function,
    |_, key| crate::environment::attribute(key),
    fn MPI_Keyval_create, fn MPI_Keyval_free,
    fn MPI_Attr_put, fn MPI_Attr_get, fn MPI_Attr_delete
}

functions! {
    MPI_Datatype, MPI_Type_copy_attr_function, MPI_Type_delete_attr_function,
    |_, _| None,
    fn MPI_Type_create_keyval, fn MPI_Type_free_keyval,
    fn MPI_Type_set_attr, fn MPI_Type_get_attr, fn MPI_Type_delete_attr
}

functions! {
    MPI_Win, MPI_Win_copy_attr_function, MPI_Win_delete_attr_function,
    crate::window::attribute,
    fn MPI_Win_create_keyval, fn MPI_Win_free_keyval,
    fn MPI_Win_set_attr, fn MPI_Win_get_attr, fn MPI_Win_delete_attr
}
