//! An app with more data than an RP2040 has RAM.

use core::sync::atomic::AtomicU32;

static TABLE: [AtomicU32; 100_000] = [const { AtomicU32::new(0) }; 100_000];

pub fn run(_: &ht_mpi::Mpi) -> ht_mpi::Result<()> {
    core::hint::black_box(&TABLE);
    Ok(())
}
