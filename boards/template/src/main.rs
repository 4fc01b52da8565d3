//! Every rank calls `run`: the board's cores, and the Linux processes of a mixed job.

#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
use defmt::println;
use ht_mpi::{Mpi, Result, Sum};

fn run(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let rank = world.rank() as u32;
    let sum = world.all_reduce_one(rank, Sum)?;
    println!("rank {} of {}: the sum is {}", rank, world.size(), sum);
    Ok(())
}

// For other sizes in bytes: `board::main!(run, region: 16 << 10, arena: 8 << 10);`
#[cfg(target_os = "none")]
board::main!(run);

#[cfg(not(target_os = "none"))]
fn main() -> Result<()> {
    run(&ht_mpi::init()?)
}
