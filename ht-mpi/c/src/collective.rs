//! Collective communication (MPI 5.0, chapter 6).
