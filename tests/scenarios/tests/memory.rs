//! Memory that a rank reaches with its own loads and stores.

use ht_mpi::{Mpi, Result};

#[ht_mpi::test(ranks = 2)]
fn allocated_memory_is_zeroed_again_when_it_is_reused(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    for length in [0, 100_000, 100_000] {
        let mut memory = mpi.allocate::<u32>(length)?;
        assert!(memory.len() == length && memory.iter().all(|&word| word == 0));
        if world.rank() == 0 {
            memory.fill(7);
        }
        world.broadcast(0, &mut memory[..])?;
        assert!(memory.iter().all(|&word| word == 7));
    }
    Ok(())
}

#[ht_mpi::test(ranks = 2)]
fn a_store_into_a_peers_window_is_seen_after_a_sync(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (window, other) = (world.allocate_shared_window::<u32>(1)?, 1 - world.rank());
    let theirs = window.memory_of(other)?.unwrap().cast::<u32>();
    // SAFETY: the window is alive, and its owner looks only after the barrier.
    unsafe { theirs.write(10 + world.rank() as u32) };
    window.sync()?;
    world.barrier()?;
    window.sync()?;
    assert_eq!(window.local(|mine| mine[0])?, 10 + other as u32);
    window.free()
}
