//! Ranks count primes, and take each next stretch of numbers from a counter on rank 0. Nobody hands
//! out the work: rank 0 computes like the others, and a faster rank simply takes more.

use ht_mpi::LockKind::Shared;
use ht_mpi::{Mpi, Result, Sum};

const LIMIT: u32 = 20_000;
const PRIMES_BELOW_LIMIT: u32 = 2262;
const STRETCH: u32 = 250;

/// The offsets in the window of rank 0.
const NEXT: usize = 0;
const FOUND: usize = 1;

pub fn run(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let window = world.allocate_window::<u32>(if world.rank() == 0 { 2 } else { 0 })?;
    window.lock(0, Shared, |counters| {
        while let start @ ..LIMIT = counters.fetch_and_op(STRETCH, NEXT, Sum)? {
            let found = (start..start + STRETCH)
                .filter(|&number| is_prime(number))
                .count();
            counters.accumulate(&[found as u32], FOUND, Sum)?;
        }
        Ok(())
    })?;
    world.barrier()?;
    if world.rank() == 0 {
        let found = window.local(|counters| counters[FOUND])?;
        assert!(found == PRIMES_BELOW_LIMIT);
        println!("{} primes below {}", found, LIMIT);
    }
    window.free()
}

fn is_prime(number: u32) -> bool {
    number >= 2 && (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor))
}

#[cfg(not(target_os = "none"))]
fn main() -> Result<()> {
    run(&ht_mpi::init()?)
}
