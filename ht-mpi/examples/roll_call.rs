//! Workers sign a table on rank 0, which keeps reading it under a shared lock. Locks are fair, so
//! the reader does not keep the writers out. It takes up to ten ranks.

use ht_mpi::LockKind::{Exclusive, Shared};
use ht_mpi::{Error, ErrorClass, Mpi, Result, Window};

const PLACES: usize = 10;
const ABSENT: i32 = -1;

pub fn run(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    if size > PLACES {
        return Err(Error::argument(
            ErrorClass::Size,
            "the table has ten places: ranks",
            size,
        ));
    }
    if rank != 0 {
        return world.with_window(&mut [], |window| sign(window, rank));
    }
    let mut table = mpi.allocate::<i32>(PLACES)?;
    table[1..].fill(ABSENT);
    world.with_window(&mut table, |window| watch(window, size))?;
    assert!(table[..size].iter().copied().eq(0..size as i32));
    assert!(table[size..].iter().all(|&entry| entry == ABSENT));
    println!("{} ranks signed the table", size);
    Ok(())
}

fn watch(window: &Window<'_, i32>, size: usize) -> Result<()> {
    let mut seen = [ABSENT; PLACES];
    while seen[..size].contains(&ABSENT) {
        window.lock(0, Shared, |table| table.get(&mut seen, 0))?;
    }
    Ok(())
}

fn sign(window: &Window<'_, i32>, rank: usize) -> Result<()> {
    let (mut before, mut after) = ([0; PLACES], [0; PLACES]);
    window.lock(0, Exclusive, |table| {
        table.get(&mut before, 0)?;
        table.flush()?;
        table.put(&[rank as i32], rank)?;
        table.flush()?;
        table.get(&mut after, 0)
    })?;
    assert!(before[rank] == ABSENT);
    before[rank] = rank as i32;
    assert!(after == before, "the table changed under the lock");
    Ok(())
}

#[cfg(not(target_os = "none"))]
fn main() -> Result<()> {
    run(&ht_mpi::init()?)
}
