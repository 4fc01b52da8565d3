//! Names of communicators, datatypes and windows (MPI 5.0, section 7.8).

use ht_mpi::internal::datatype::Primitive;

use crate::objects::extras;
use crate::prelude::*;

pub fn set<H: Handle>(owner: H, name: &[u8]) -> Result<()> {
    owner.object("the object")?;
    let kept = name[..name.len().min(MPI_MAX_OBJECT_NAME as usize - 1)].trim_ascii_end();
    let name = List::collect(STORE, kept.iter().copied())?;
    extras::update(owner.number(), |extras| {
        extras.name = Some(name);
        Ok(())
    })
}

pub fn MPI_Comm_set_name(comm: MPI_Comm, comm_name: &[u8]) -> Result<()> {
    let context = comm.object("comm")?.context();
    crate::runtime::engine().name_context(context, str::from_utf8(comm_name).unwrap_or(""));
    set(comm, comm_name)
}

pub fn MPI_Type_set_name(datatype: MPI_Datatype, type_name: &[u8]) -> Result<()> {
    set(datatype, type_name)
}

pub fn MPI_Win_set_name(win: MPI_Win, win_name: &[u8]) -> Result<()> {
    set(win, win_name)
}

fn default_name(handle: usize) -> &'static str {
    // Only MPICH's ABI has this type, so the table of the standard's names lacks it.
    let half = Primitive::CFloat16;
    match handle == MPI_DATATYPE_NULL.0 + usize::from(half.code()) {
        true => half.name(),
        false => predefined_name(handle),
    }
}

macro_rules! getters {
    ($(fn $name:ident: $handle:ty;)*) => {$(
        /// The null handles have names too.
        pub fn $name(owner: $handle, mut name: OutString, len: Out<i32>) -> Result<()> {
            if owner != <$handle>::NULL {
                owner.object("the object")?;
            }
            let given = extras::find(owner.0, |extras| Some(name.set(&**extras.name.as_ref()?)));
            len.set(given.unwrap_or_else(|| name.set(default_name(owner.0))));
            Ok(())
        }
    )*};
}

getters! {
    fn MPI_Comm_get_name: MPI_Comm;
    fn MPI_Type_get_name: MPI_Datatype;
    fn MPI_Win_get_name: MPI_Win;
}
