//! The derive and the test attribute of ht-mpi.
