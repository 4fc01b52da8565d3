//! The MPI standard ABI over HT.
