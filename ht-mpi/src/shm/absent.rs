//! `shm` for builds without it: nothing here can be made, so callers take the portable way.
