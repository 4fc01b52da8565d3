//! The app as a program for the board that a feature names.

#![no_std]
#![no_main]

#[cfg(feature = "mps2-an521")]
use mps2_an521 as board;
#[cfg(feature = "qemu-riscv")]
use qemu_riscv as board;
#[cfg(feature = "rp2040")]
use rp2040 as board;
#[cfg(feature = "rp2350")]
use rp2350 as board;

board::main!(ht_app::run);
