//! Handles as integers. Every valid handle is one already: see [`crate::table`].

use crate::abi::*;

macro_rules! conversions {
    ($($handle:ident: fn $to:ident, fn $from:ident;)*) => {$(
        pub fn $to(handle: $handle) -> i32 {
            // What does not fit is not valid, and must not become so.
            handle.0.try_into().unwrap_or(0)
        }

        pub fn $from(number: i32) -> $handle {
            $handle(number as usize)
        }
    )*};
}

conversions! {
    MPI_Comm: fn MPI_Comm_toint, fn MPI_Comm_fromint;
    MPI_Datatype: fn MPI_Type_toint, fn MPI_Type_fromint;
    MPI_Errhandler: fn MPI_Errhandler_toint, fn MPI_Errhandler_fromint;
    MPI_File: fn MPI_File_toint, fn MPI_File_fromint;
    MPI_Group: fn MPI_Group_toint, fn MPI_Group_fromint;
    MPI_Info: fn MPI_Info_toint, fn MPI_Info_fromint;
    MPI_Message: fn MPI_Message_toint, fn MPI_Message_fromint;
    MPI_Op: fn MPI_Op_toint, fn MPI_Op_fromint;
    MPI_Request: fn MPI_Request_toint, fn MPI_Request_fromint;
    MPI_Session: fn MPI_Session_toint, fn MPI_Session_fromint;
    MPI_Win: fn MPI_Win_toint, fn MPI_Win_fromint;
}
