//! The profiling hook, and a tool interface with no variables or events (MPI 5.0, chapter 15).
//!
//! The `MPI_T_` functions return their codes without calling an error handler.

use crate::prelude::*;

/// How often the interface has been started and not ended.
static USERS: Locked<usize> = Locked::new(0);

pub fn MPI_Pcontrol(_level: i32) {}

pub fn MPI_T_init_thread(required: i32, provided: Option<Out<i32>>) -> Result<(), Code> {
    let provided = provided.ok_or(Code(MPI_T_ERR_INVALID))?;
    provided.set(required.clamp(MPI_THREAD_SINGLE, crate::system::THREAD_LEVEL));
    USERS.with(|users| *users += 1);
    Ok(())
}

pub fn MPI_T_finalize() -> Result<(), Code> {
    USERS.with(|users| {
        *users = users
            .checked_sub(1)
            .ok_or(Code(MPI_T_ERR_NOT_INITIALIZED))?;
        Ok(())
    })
}

fn check_started() -> Result<(), Code> {
    match USERS.with(|users| *users) {
        0 => Err(Code(MPI_T_ERR_NOT_INITIALIZED)),
        _ => Ok(()),
    }
}

macro_rules! answer_zero {
    ($(fn $name:ident),*) => {$(
        pub fn $name(number: Option<Out<i32>>) -> Result<(), Code> {
            check_started()?;
            number.map(|number| number.set(0)).ok_or(Code(MPI_T_ERR_INVALID))
        }
    )*};
}

answer_zero! {
    fn MPI_T_category_changed, fn MPI_T_category_get_num, fn MPI_T_cvar_get_num,
    fn MPI_T_event_get_num, fn MPI_T_pvar_get_num, fn MPI_T_source_get_num
}

macro_rules! answer_unknown_name {
    ($(fn $name:ident $(with $class:ident)?),*) => {$(
        pub fn $name(_name: *const u8, $($class: i32,)? _index: *mut i32) -> Result<(), Code> {
            check_started().and(Err(Code(MPI_T_ERR_INVALID_NAME)))
        }
    )*};
}

answer_unknown_name! {
    fn MPI_T_category_get_index, fn MPI_T_cvar_get_index, fn MPI_T_event_get_index,
    fn MPI_T_pvar_get_index with _var_class
}
