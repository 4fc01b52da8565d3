//! A program that starts its own workers: `cargo run --example spawn`.

use ht_mpi::{Any, Program, Result};

const WORKERS: usize = 4;
const LIMIT: u32 = 100_000;

fn is_prime(number: u32) -> bool {
    number >= 2 && (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor))
}

fn main() -> Result<()> {
    let mpi = ht_mpi::init()?;
    if let Some(parent) = mpi.take_parent() {
        let share = (parent.rank() as u32..LIMIT).step_by(parent.size());
        parent.send(0, 0, &(share.filter(|&it| is_prime(it)).count() as u32))?;
        return parent.disconnect();
    }
    let workers = mpi.self_comm()?.spawn(0, [Program::current(WORKERS)?])?;
    let mut primes = 0;
    for _ in 0..workers.remote_size() {
        let mut found = 0u32;
        workers.receive(Any, 0, &mut found)?;
        primes += found;
    }
    println!("{WORKERS} workers found {primes} primes below {LIMIT}");
    workers.disconnect()
}
