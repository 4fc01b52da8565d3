//! Passes a token round all ranks, each of which adds one to it.
//!
//! ```sh
//! cargo xtask run -n 4 ring
//! cargo xtask flash --board qemu-riscv64 --app ring --run
//! ```

use ht_mpi::{Mpi, Result};

const LAPS: u32 = 100;
const TAG: u32 = 0;

pub fn run(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);

    let mut token = [0_u32];
    for lap in 0..LAPS {
        if rank != 0 {
            world.receive(left, TAG, &mut token)?;
        }
        assert!(token[0] == lap * size as u32 + rank as u32);
        let passed = [token[0] + 1];
        if rank == 0 {
            world.send_receive((right, TAG, &passed), (left, TAG, &mut token))?;
        } else {
            world.send(right, TAG, &passed)?;
        }
    }
    println!("rank {} of {} passed the token {} times", rank, size, LAPS);
    Ok(())
}

#[cfg(not(target_os = "none"))]
fn main() -> Result<()> {
    run(&ht_mpi::init()?)
}
