//! Rank 1, on the network core of an nRF5340 DK. It is built and checked, not run.

#![no_std]
#![no_main]

nrf5340::main!(ht_app::run);
