//! Rank 0, on the application core of an nRF5340 DK. It is built and checked, not run.

#![no_std]
#![no_main]

nrf5340::main!(ht_app::run);
