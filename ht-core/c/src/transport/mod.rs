//! `include/ht_transport.h`.

#[allow(unsafe_code)]
mod exports;
#[allow(unsafe_code)]
mod queue;
mod rank;
#[allow(unsafe_code)]
mod shared;
#[cfg(test)]
#[allow(unsafe_code)]
mod tests;
