//! Error handlers (MPI 5.0, section 9.3).

use crate::error_codes;
use crate::objects::errhandlers::{self, assign, check, invoke, of, release};
use crate::prelude::*;

/// The number of an object that has a handler. `MPI_FILE_NULL` holds that of files to come.
fn owner_of<H: Handle>(owner: H) -> Result<usize> {
    if H::KIND != Kind::File || owner != H::NULL {
        owner.object("the object")?;
    }
    Ok(owner.number())
}

/// The four functions of one kind of object.
macro_rules! functions {
    ($handle:ident, $function:ident, fn $create:ident, fn $set:ident, fn $get:ident, fn $call:ident) => {
        pub fn $create(function: $function, errhandler: Out<MPI_Errhandler>) -> Result<()> {
            let function = function.ok_or_else(|| null("the handler's function"))?;
            errhandlers::create::<$handle>(function).map(|made| errhandler.set(made))
        }

        pub fn $set(owner: $handle, errhandler: MPI_Errhandler) -> Result<()> {
            let owner = owner_of(owner)?;
            check(errhandler, Some($handle::KIND))?;
            assign(owner, errhandler)
        }

        pub fn $get(owner: $handle, errhandler: Out<MPI_Errhandler>) -> Result<()> {
            errhandler.set(of(owner_of(owner)?));
            errhandlers::retain(errhandler.get());
            Ok(())
        }

        pub fn $call(owner: $handle, code: i32) -> Result<()> {
            let owner = owner_of(owner)?;
            let error = error_codes::from_program(code).in_call(stringify!($call));
            invoke(of(owner), owner, &error, error_codes::record(&error));
            Ok(())
        }
    };
}

functions! {
    MPI_Comm, MPI_Comm_errhandler_function, fn MPI_Comm_create_errhandler,
    fn MPI_Comm_set_errhandler, fn MPI_Comm_get_errhandler, fn MPI_Comm_call_errhandler
}

functions! {
    MPI_Win, MPI_Win_errhandler_function, fn MPI_Win_create_errhandler,
    fn MPI_Win_set_errhandler, fn MPI_Win_get_errhandler, fn MPI_Win_call_errhandler
}

functions! {
    MPI_File, MPI_File_errhandler_function, fn MPI_File_create_errhandler,
    fn MPI_File_set_errhandler, fn MPI_File_get_errhandler, fn MPI_File_call_errhandler
}

functions! {
    MPI_Session, MPI_Session_errhandler_function, fn MPI_Session_create_errhandler,
    fn MPI_Session_set_errhandler, fn MPI_Session_get_errhandler, fn MPI_Session_call_errhandler
}

pub fn MPI_Errhandler_free(errhandler: Out<MPI_Errhandler>) -> Result<()> {
    check(errhandler.get(), None)?;
    release(errhandler.replace(MPI_ERRHANDLER_NULL));
    Ok(())
}
