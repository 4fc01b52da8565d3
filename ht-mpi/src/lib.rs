//! MPI for anything that shares memory.
