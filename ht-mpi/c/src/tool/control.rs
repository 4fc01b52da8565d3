//! The settings as control variables (MPI 5.0, section 15.3.6).

use std::string::{String, ToString};
use std::vec::Vec;

use ht_host::Options;
use ht_host::internal::{Form, Listing};

use super::categories::SWITCH;
use super::results::{Handles, Name, Room, give, nth};
use super::{Done, answer};
use crate::prelude::*;
use crate::system::settings;

/// Room for any list of names, with its terminator.
const TEXT_ROOM: i32 = 128;

/// Each has the index of its setting.
static HANDLES: Locked<Handles<i32>> = Locked::new(Handles::new());

pub(super) fn defaults() -> Vec<Listing> {
    Options::default().list(1).unwrap_or_default()
}

pub(super) fn free_handles() {
    HANDLES.with(|handles| handles.0.clear());
}

pub fn MPI_T_cvar_get_info(
    cvar_index: i32,
    name: Name,
    name_len: Option<Out<i32>>,
    verbosity: Option<Out<i32>>,
    datatype: Option<Out<MPI_Datatype>>,
    enumtype: Option<Out<usize>>,
    desc: Name,
    desc_len: Option<Out<i32>>,
    bind: Option<Out<i32>>,
    scope: Option<Out<i32>>,
) -> Done {
    let setting = nth(&defaults(), cvar_index)?.clone();
    let (its_type, its_enum) = match setting.form {
        Form::Number(_) => (MPI_UNSIGNED_LONG_LONG, MPI_T_ENUM_NULL),
        Form::Switch(_) => (MPI_INT, SWITCH),
        Form::Names => (MPI_CHAR, MPI_T_ENUM_NULL),
    };
    name.give(name_len, setting.name);
    desc.give(desc_len, setting.meaning);
    give(verbosity, MPI_T_VERBOSITY_TUNER_BASIC);
    give(datatype, its_type);
    give(enumtype, its_enum);
    give(bind, MPI_T_BIND_NO_OBJECT);
    let is_shared = setting.is_shared;
    give(
        scope,
        if is_shared {
            MPI_T_SCOPE_ALL_EQ
        } else {
            MPI_T_SCOPE_LOCAL
        },
    );
    Ok(())
}

pub fn MPI_T_cvar_handle_alloc(
    cvar_index: i32,
    _obj_handle: *mut u8,
    handle: Option<Out<usize>>,
    count: Option<Out<i32>>,
) -> Done {
    let is_text = nth(&defaults(), cvar_index)?.form == Form::Names;
    answer(count, if is_text { TEXT_ROOM } else { 1 })?;
    HANDLES.with(|handles| handles.add(cvar_index, handle))
}

pub fn MPI_T_cvar_handle_free(handle: Option<Out<usize>>) -> Done {
    HANDLES.with(|handles| handles.free(handle).map(drop))
}

pub fn MPI_T_cvar_read(handle: usize, buf: Room<u8>) -> Done {
    let index = HANDLES.with(|handles| handles.get(handle).copied())?;
    // A mistake in the environment gets its message from `MPI_Init`.
    let all = settings::list().or(Err(Code(MPI_T_ERR_NOT_ACCESSIBLE)))?;
    let setting = nth(&all, index)?;
    let bytes = match setting.form {
        Form::Number(value) => value.to_ne_bytes().to_vec(),
        Form::Switch(is_on) => i32::from(is_on).to_ne_bytes().to_vec(),
        Form::Names => [setting.value.as_bytes(), b"\0"].concat(),
    };
    // SAFETY: it has room for the variable.
    unsafe { buf.fill(&bytes) }
}

pub fn MPI_T_cvar_write(handle: usize, buf: Room<u8>) -> Done {
    let index = HANDLES.with(|handles| handles.get(handle).copied())?;
    let setting = nth(&defaults(), index)?.clone();
    // SAFETY: it holds a value of the variable's type.
    let text: String = unsafe {
        match setting.form {
            Form::Number(_) => u64::from_ne_bytes(buf.read()?).to_string(),
            Form::Switch(_) => i32::from_ne_bytes(buf.read()?).to_string(),
            Form::Names => buf.read_text()?.into(),
        }
    };
    let set = settings::set(setting.name, &text).ok_or(Code(MPI_T_ERR_CVAR_SET_NEVER))?;
    set.or(Err(Code(MPI_T_ERR_INVALID)))
}
