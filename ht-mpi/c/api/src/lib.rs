//! The table of the MPI API, and what is generated from it.
