//! One entry for each MPI operation. The Rust API and the C binding both call these.
