//! Tests of the tarball that `HT_TEST_TARBALL` names, unpacked outside the checkout.

mod build_systems;
mod fortran;
mod open_mpi;
mod prebuilt;
mod site;
mod wrappers;
