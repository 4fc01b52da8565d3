//! The types and constants of the standard ABI, under their C names.

// The whole ABI is generated, whether or not the library mentions each name.
#![allow(dead_code, non_camel_case_types)]

macro_rules! handles {
    ($($name:ident)*) => {$(
        /// A handle as C holds it. It may be any value: see [`crate::table`].
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub usize);
    )*};
}

handles! {
    MPI_Comm MPI_Datatype MPI_Errhandler MPI_File MPI_Group MPI_Info MPI_Message MPI_Op
    MPI_Request MPI_Session MPI_Win
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct MPI_Status {
    pub source: i32,
    pub tag: i32,
    pub error: i32,
    /// The ABI leaves these five words to the library. See [`crate::status`].
    pub internal: [u32; 5],
}

include!(concat!(env!("OUT_DIR"), "/abi.rs"));
