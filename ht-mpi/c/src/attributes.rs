//! Values that a program caches on communicators, datatypes and windows (MPI 5.0, section 7.7).

use crate::objects::attributes::keyval::{self, Callbacks, Key};
use crate::objects::attributes::{Value, delete, store, with};
use crate::prelude::*;

fn unset<H: Handle>(owner: H, key: i32) -> Result<()> {
    owner.object("the object")?;
    delete(owner.number(), Key::new(key, H::KIND)?.number())
}

fn set<H: Handle>(owner: H, key: i32, value: *mut u8) -> Result<()> {
    owner.object("the object")?;
    store(
        owner.number(),
        Key::new(key, H::KIND)?,
        Value::Address(value),
    )
}

/// `predefined` answers for the keys that the standard defines on this kind of object.
fn get<H: Handle>(
    owner: H,
    key: i32,
    (value, flag): (Out<*mut u8>, Out<i32>),
    predefined: fn(&H::Object, i32) -> Option<*mut u8>,
) -> Result<()> {
    let found = predefined(owner.object("the object")?, key)
        .or_else(|| with(owner.number(), key, |attribute| attribute.value.in_c()));
    if found.is_none() {
        Key::new(key, H::KIND)?;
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
            let callbacks = Callbacks {
                copy: copy.map_or(core::ptr::null(), |function| function as *const ()),
                delete: delete.map_or(core::ptr::null(), |function| function as *const ()),
                extra_state,
                in_fortran: false,
            };
            keyval::create($handle::KIND, callbacks).map(|number| key.set(number))
        }

        pub fn $free(key: Out<i32>) -> Result<()> {
            Key::new(key.get(), $handle::KIND)?.free();
            key.set(MPI_KEYVAL_INVALID);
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
    |_, key| crate::fortran_services::attribute(key),
    fn MPI_Type_create_keyval, fn MPI_Type_free_keyval,
    fn MPI_Type_set_attr, fn MPI_Type_get_attr, fn MPI_Type_delete_attr
}

functions! {
    MPI_Win, MPI_Win_copy_attr_function, MPI_Win_delete_attr_function,
    crate::window::attribute,
    fn MPI_Win_create_keyval, fn MPI_Win_free_keyval,
    fn MPI_Win_set_attr, fn MPI_Win_get_attr, fn MPI_Win_delete_attr
}
