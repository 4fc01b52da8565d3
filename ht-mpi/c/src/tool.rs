//! The profiling hook, and the tool interface's start, end and indices (MPI 5.0, chapter 15).
//!
//! The `MPI_T_` functions return their codes without calling an error handler.

#[cfg_attr(not(feature = "host"), path = "tool/catalog/absent.rs")]
mod catalog;
#[allow(unsafe_code)]
#[cfg(feature = "host")]
pub mod categories;
#[allow(unsafe_code)]
#[cfg(feature = "host")]
pub mod control;
#[allow(unsafe_code)]
#[cfg(feature = "host")]
pub mod events;
#[allow(unsafe_code)]
#[cfg(feature = "host")]
pub mod performance;
#[allow(unsafe_code)]
#[cfg(feature = "host")]
mod results;
#[cfg(feature = "host")]
mod tap;

use crate::prelude::*;
pub use catalog::engine_has_started;

type Done<T = ()> = Result<T, Code>;

/// What a tool can list.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Listed {
    Categories,
    Controls,
    Events,
    Measures,
    Sources,
}

/// How often the interface has been started and not ended.
static USERS: Locked<usize> = Locked::new(0);

pub fn MPI_Pcontrol(_level: i32) {}

pub fn MPI_T_init_thread(required: i32, provided: Option<Out<i32>>) -> Done {
    let provided = provided.ok_or(Code(MPI_T_ERR_INVALID))?;
    let wanted = required.clamp(MPI_THREAD_SINGLE, crate::system::THREAD_LEVEL);
    provided.set(catalog::thread_level_for(wanted));
    USERS.with(|users| *users += 1);
    Ok(())
}

pub fn MPI_T_finalize() -> Done {
    let left = USERS.with(|users| users.checked_sub(1).inspect(|&left| *users = left));
    if left.ok_or(Code(MPI_T_ERR_NOT_INITIALIZED))? == 0 {
        catalog::free_handles();
    }
    Ok(())
}

fn check_started() -> Done {
    match USERS.with(|users| *users) {
        0 => Err(Code(MPI_T_ERR_NOT_INITIALIZED)),
        _ => Ok(()),
    }
}

/// Stores the one result of a call.
fn answer<T>(place: Option<Out<T>>, value: T) -> Done {
    check_started()?;
    (place.map(|place| place.set(value))).ok_or(Code(MPI_T_ERR_INVALID))
}

/// The lists never change.
pub fn MPI_T_category_changed(update_number: Option<Out<i32>>) -> Done {
    answer(update_number, 0)
}

macro_rules! count {
    ($(fn $name:ident: $listed:ident),*) => {$(
        pub fn $name(number: Option<Out<i32>>) -> Done {
            answer(number, catalog::count(Listed::$listed) as i32)
        }
    )*};
}

count! {
    fn MPI_T_category_get_num: Categories, fn MPI_T_cvar_get_num: Controls,
    fn MPI_T_event_get_num: Events, fn MPI_T_pvar_get_num: Measures,
    fn MPI_T_source_get_num: Sources
}

fn find(listed: Listed, (name, class): (Text, Option<i32>), index: Option<Out<i32>>) -> Done {
    check_started()?;
    let name = name.read().or(Err(Code(MPI_T_ERR_INVALID)))?;
    let found = catalog::index_of(listed, name, class).ok_or(Code(MPI_T_ERR_INVALID_NAME))?;
    answer(index, found as i32)
}

pub fn MPI_T_category_get_index(name: Text, cat_index: Option<Out<i32>>) -> Done {
    find(Listed::Categories, (name, None), cat_index)
}

pub fn MPI_T_cvar_get_index(name: Text, cvar_index: Option<Out<i32>>) -> Done {
    find(Listed::Controls, (name, None), cvar_index)
}

pub fn MPI_T_event_get_index(name: Text, event_index: Option<Out<i32>>) -> Done {
    find(Listed::Events, (name, None), event_index)
}

pub fn MPI_T_pvar_get_index(name: Text, var_class: i32, pvar_index: Option<Out<i32>>) -> Done {
    find(Listed::Measures, (name, Some(var_class)), pvar_index)
}
